"""Settings of Django itself, of the API and of flows."""

import warnings
from dataclasses import fields
from typing import Any

from flows.graph.rails import Rails
from qadra import environment as env

QADRA_HOME = env.home()
QADRA_MODEL = env.text("QADRA_MODEL")
QADRA_HTTP_ALLOW = env.words("QADRA_HTTP_ALLOW")
QADRA_LEASE_SECONDS: float = env.number("QADRA_LEASE_SECONDS", 15.0)
QADRA_CONCURRENCY: int = env.number("QADRA_CONCURRENCY", 12_000)
QADRA_RAILS = Rails(
    **{rail.name: env.number(Rails.setting(rail.name), getattr(Rails, rail.name)) for rail in fields(Rails)}
)
QADRA_CELERY_APP = "qadra.celery.app"

DATABASES = {"default": env.database(QADRA_HOME)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

REDIS_URL = env.redis_url()
CHANNEL_LAYERS: dict[str, Any] = {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}
if REDIS_URL:
    # The list-based Redis layer drops messages silently past its capacity; pub/sub does not.
    CHANNEL_LAYERS["default"] = {
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        "CONFIG": {"hosts": [{"address": REDIS_URL, "socket_connect_timeout": 2}]},
    }
    CACHES = {"default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": REDIS_URL}}

INSTALLED_APPS = [
    "qadra",
    "qadra.core",
    "qadra.web",
    "flows",
    "flows.triggers",
    "flows.notices",
    "flows.spend",
    "knowledge",
    "approvals",
    "agents",
    "qadra.web.admin_site.apps.AdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]
MIDDLEWARE = [
    "qadra.web.middleware.request_log.middleware",
    "qadra.web.middleware.trailing_slash.middleware",
    "qadra.web.middleware.probes.middleware",
    "qadra.web.middleware.proxies.middleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "qadra.web.middleware.csp.middleware",
    "qadra.web.middleware.ratelimit.middleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "qadra.urls"
ASGI_APPLICATION = "qadra.asgi.application"
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = "login"
DATA_UPLOAD_MAX_MEMORY_SIZE = 2 * QADRA_RAILS.state_bytes
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
]

# In a checkout the templates stand beside manage.py. The wheel holds them inside the `qadra` app.
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [env.CHECKOUT / "templates"] if env.CHECKOUT else [],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True
# WhiteNoise reads files synchronously, so under ASGI Django buffers each one. They are small.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "qadra.web.api.authentication.BearerAuthentication",
        "qadra.web.api.authentication.MemberSessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["qadra.web.api.formats.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "qadra.web.api.openapi.OpenApiSchema",
    "EXCEPTION_HANDLER": "qadra.web.api.errors.handle",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Qadra",
    "DESCRIPTION": "Flows and their executions. Send `Authorization: Bearer …`, from `qadra token create`.",
    "VERSION": "1",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "OAS_VERSION": "3.1.0",
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
}
