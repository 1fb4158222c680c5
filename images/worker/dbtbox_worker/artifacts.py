"""dbt's target folder in messages. Its path in the container means nothing to their reader."""

_folder = ""


def keep_in(folder: str) -> None:
    """Set the folder whose files the host saves after the job, or "" if it saves none."""
    global _folder
    _folder = folder


def name_in(text: str) -> str:
    """Return text with the folder called by the name under which the result gives it."""
    return text.replace(_folder, "<artifacts>") if _folder else text
