import pytest

from tests.support.recording_service import RecordingService


@pytest.fixture
async def service(tmp_path):
    async with RecordingService(tmp_path).serving() as running:
        yield running
