import base64
from concurrent.futures import ThreadPoolExecutor

import pytest

from sayso.store.errors import StoreError
from sayso.store.keys.master_key import MasterKey, load_master_key

SECRET = bytes(range(224, 256))


def test_racing_first_starts_agree_on_one_private_key(tmp_path):
    folder = tmp_path / "new"
    with ThreadPoolExecutor(8) as pool:
        keys = pool.map(lambda _: load_master_key(folder, None).secrets(), range(16))
        assert len(set(keys)) == 1
    [file] = folder.iterdir()
    assert (file.name, file.stat().st_mode & 0o777) == ("master.key", 0o600)


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.b16encode])
def test_a_given_key_is_used_and_not_saved(tmp_path, encode):
    assert load_master_key(tmp_path, encode(SECRET).decode() + "\r\n").secrets() == (SECRET,)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("given", ["", "hunter2", "é" * 44, "ab" * 31, ",", "ab" * 32 + ",x"])
def test_a_bad_value_is_refused(tmp_path, given):
    with pytest.raises(StoreError, match="SAYSO_MASTER_KEY does not hold a master key"):
        load_master_key(tmp_path, given)


def test_a_damaged_file_is_named_and_left_alone(tmp_path):
    (tmp_path / "master.key").write_bytes(b"\xff")
    with pytest.raises(StoreError, match=r"master\.key does not hold"):
        load_master_key(tmp_path, None)
    assert (tmp_path / "master.key").read_bytes() == b"\xff"


def test_each_purpose_and_master_has_its_own_key():
    one, other = MasterKey(SECRET), MasterKey(bytes(32))
    assert len({SECRET, one.derive("a"), one.derive("b"), other.derive("a")}) == 4
    assert one.derive("a") == MasterKey(SECRET).derive("a")
    assert repr(SECRET) not in repr(one)


def test_no_key_is_made_for_a_database_that_has_lost_its_own(tmp_path):
    (tmp_path / "sayso.db").touch()
    with pytest.raises(StoreError, match="master key is missing"):
        load_master_key(tmp_path, None)
    assert not (tmp_path / "master.key").exists()


def test_a_running_process_outlasts_the_loss_of_its_key_file(tmp_path):
    master = load_master_key(tmp_path, None)
    before = master.derive("tokens")
    master.path.unlink()
    assert master.derive("tokens") == before
