"""What a request passes before it reaches a view. settings/base.py gives the order."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

GetResponse = Callable[[HttpRequest], HttpResponse]
