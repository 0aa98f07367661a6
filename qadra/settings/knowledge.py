"""Settings of the knowledge base."""

import platformdirs

from qadra import environment as env

QADRA_EMBEDDING_MODEL = env.text("QADRA_EMBEDDING_MODEL", "local:Xenova/all-MiniLM-L6-v2")
QADRA_EMBEDDING_FOLDER = env.text("QADRA_EMBEDDING_FOLDER") or str(platformdirs.user_cache_path("qadra") / "models")
QADRA_EMBEDDING_BASE_URL = env.text("QADRA_EMBEDDING_BASE_URL")
QADRA_EMBEDDING_API_KEY = env.text("QADRA_EMBEDDING_API_KEY")

EXA_API_KEY = env.text("EXA_API_KEY")
EXA_BASE_URL = env.text("EXA_BASE_URL", "https://api.exa.ai")
SEARXNG_URL = env.text("SEARXNG_URL")
