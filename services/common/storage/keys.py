"""The layout of the blob store. Every name here is part of the stored format."""

HEAD = "head-2.json"
FORMAT_1_HEAD = "head.json"
REJECTIONS = "rejections"
RECENT_REJECTIONS = "recent-rejections"
MODELS = "models"
GROUPS = "groups"
CHANGES = "changes"
SONG_LOGS = "songs"
UPLOADS = "uploads"
JOBS = "jobs"
RUNS = "runs"
BACKUPS = "backups"


def format_model_prefix(version: str) -> str:
    return f"{MODELS}/{version}"


def format_groups_prefix(version: str) -> str:
    return f"{GROUPS}/{version}"


def format_backup_key(name: str) -> str:
    return f"{BACKUPS}/{name}.tar"


def format_job_prefix(job_id: str) -> str:
    return f"{JOBS}/{job_id}"


def format_job_input_key(job_id: str, index: int) -> str:
    return f"{format_job_prefix(job_id)}/{index:09}"


def is_upload_address(address: str) -> bool:
    return address.endswith(format_upload_key(get_upload_prefix(address).partition("/")[2]))


def format_upload_key(sha256: str) -> str:
    return f"{UPLOADS}/{sha256}/audio"


def format_change_key(last_sequence: int) -> str:
    return f"{CHANGES}/{last_sequence:016}"


def format_song_log_prefix(version: str) -> str:
    return f"{SONG_LOGS}/{version}"


def format_song_segment_key(version: str, start_sequence: int) -> str:
    return f"{format_song_log_prefix(version)}/{start_sequence:016}"


def get_owner_prefix(key: str) -> str:
    """Return the prefix of the model, groups, song log, job or upload that `key` belongs to."""
    return "/".join(key.split("/")[:2])


def get_upload_prefix(address: str) -> str:
    """Return the prefix of the upload at `address`, which ends in an upload's key."""
    return "/".join(address.split("/")[-3:-1])
