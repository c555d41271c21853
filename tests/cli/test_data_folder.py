from sayso.cli.data_folder import DataFolder, ServerInfo
from sayso.config.settings import Settings


def test_server_info_is_ignored_once_its_server_is_gone(tmp_path):
    settings = Settings(data_dir=tmp_path)
    info = ServerInfo(url="http://127.0.0.1:8000", configuration=tmp_path, roles={})
    with DataFolder(settings).announcing(info):
        assert DataFolder(settings).server() == info
    (tmp_path / "server.json").write_text(info.model_dump_json())  # As a kill leaves it.
    assert DataFolder(settings).server() is None
