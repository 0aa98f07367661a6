from uuid import UUID

from django.http import HttpResponse
from django.utils.http import content_disposition_header
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from qadra.core import storage
from qadra.core.storage import FileReference
from qadra.web.api import uploads
from qadra.web.api.views import BaseView, reply

BYTES = "application/octet-stream"


class FileUploadView(BaseView):
    parser_classes = [uploads.UploadParser]

    @extend_schema(request=uploads.form_schema(), responses={201: FileReference})
    def post(self, request: Request) -> Response:
        """Upload a file. A `file` field takes this reply, or its `id`."""
        upload = uploads.one_file(request)
        return reply(FileReference.model_validate(storage.store(self.actor, upload.name or "file", upload)), 201)


class FileDownloadView(BaseView):
    @extend_schema(responses={(200, BYTES): OpenApiTypes.BINARY})
    def get(self, request: Request, id: UUID) -> HttpResponse:
        """Download a file that you uploaded, or that an execution or a question shows you."""
        file = storage.readable(self.actor, id)
        # Whatever it holds, a browser must save it and never run it as a page of this site.
        headers = {
            "Content-Disposition": content_disposition_header(True, file.name),
            "Content-Security-Policy": "sandbox",
            "Cache-Control": "private, no-store",
        }
        return HttpResponse(file.content(), content_type=BYTES, headers=headers)
