from sayso.cli.data_folder import Folder, Notice
from sayso.config.settings import Settings


def test_a_notice_counts_only_while_its_server_lives(tmp_path):
    settings = Settings(data_dir=tmp_path)
    notice = Notice(url="http://127.0.0.1:8000", configuration=tmp_path, roles={})
    with Folder(settings).announcing(notice):
        assert Folder(settings).server() == notice
    (tmp_path / "server.json").write_text(notice.model_dump_json())  # As a kill leaves it.
    assert Folder(settings).server() is None
