from django.contrib import admin
from django.contrib.auth import admin as auth_admin  # noqa: F401 - importing registers User and Group
from django.contrib.auth.models import Group, User

from qadra.web.admin import audit, connections, members, models, tenants, tokens  # noqa: F401

# People are managed as members, and Django's groups and permissions grant nothing here.
admin.site.unregister([User, Group])
