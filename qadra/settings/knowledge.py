"""Settings of the knowledge base and of files."""

from pathlib import Path

import platformdirs

from qadra import environment as env

MEDIA_ROOT = Path(env.text("QADRA_FILES_FOLDER") or env.home() / "files").expanduser()
FILE_UPLOAD_PERMISSIONS = 0o600
QADRA_MAX_FILE_BYTES: int = env.number("QADRA_MAX_FILE_BYTES", 50 * 1024 * 1024)

QADRA_EMBEDDING_MODEL = env.text("QADRA_EMBEDDING_MODEL", "local:Xenova/all-MiniLM-L6-v2")
QADRA_EMBEDDING_FOLDER = env.text("QADRA_EMBEDDING_FOLDER") or str(platformdirs.user_cache_path("qadra") / "models")
QADRA_EMBEDDING_BASE_URL = env.text("QADRA_EMBEDDING_BASE_URL")
QADRA_EMBEDDING_API_KEY = env.text("QADRA_EMBEDDING_API_KEY")

EXA_API_KEY = env.text("EXA_API_KEY")
EXA_BASE_URL = env.text("EXA_BASE_URL", "https://api.exa.ai")
SEARXNG_URL = env.text("SEARXNG_URL")
