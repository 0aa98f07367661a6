"""Sending files, and making small real ones."""

import io

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart


def upload(api, name, content, *, to="/files", expect=201, **fields):
    content = content.encode() if isinstance(content, str) else content
    body = encode_multipart(BOUNDARY, {"file": SimpleUploadedFile(name, content), **fields})
    return api.post(to, body, headers={"Content-Type": MULTIPART_CONTENT}, expect=expect)


def pdf(*pages):
    from pypdf import PdfWriter
    from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

    def entries(**given):
        named = {key: NameObject(value) if isinstance(value, str) else value for key, value in given.items()}
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in named.items()})

    writer = PdfWriter()
    for text in pages:
        page, stream = writer.add_blank_page(600, 800), DecodedStreamObject()
        page.update(entries(Resources=entries(Font=entries(F=entries(Subtype="/Type1", BaseFont="/Helvetica")))))
        stream.set_data(f"BT /F 12 Tf 50 700 Td ({text}) Tj ET".encode())
        page.replace_contents(stream)
    writer.write(made := io.BytesIO())
    return made.getvalue()


def docx(paragraph, *rows):
    from docx import Document

    document = Document()
    document.add_paragraph(paragraph)
    table = document.add_table(0, 2)
    for row in rows:
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text
    document.save(made := io.BytesIO())
    return made.getvalue()
