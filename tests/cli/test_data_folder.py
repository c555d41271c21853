from sayso.cli.data_folder import DataFolder, ServerInfo
from sayso.config.settings import Settings


def test_a_notice_counts_only_while_its_server_lives(tmp_path):
    settings = Settings(data_dir=tmp_path)
    notice = ServerInfo(url="http://127.0.0.1:8000", configuration=tmp_path, roles={})
    with DataFolder(settings).announcing(notice):
        assert DataFolder(settings).server() == notice
    (tmp_path / "server.json").write_text(notice.model_dump_json())  # As a kill leaves it.
    assert DataFolder(settings).server() is None
