"""Running an installation: health, metrics, audit and retention. It stands above every app."""
