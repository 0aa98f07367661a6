FROM node:22-bookworm-slim AS canvas
WORKDIR /src/flows/canvas
COPY flows/canvas/package.json flows/canvas/package-lock.json flows/canvas/.npmrc ./
RUN npm ci --no-audit --no-fund
COPY flows/canvas ./
RUN npm run build

FROM python:3.13-slim-bookworm AS build
WORKDIR /src
COPY . .
COPY --from=canvas /src/flows/static/canvas flows/static/canvas
RUN python -m venv /opt/qadra && /opt/qadra/bin/pip install --no-cache-dir --constraint constraints.txt '.[bedrock,google,ocr,s3]'

FROM python:3.13-slim-bookworm
RUN useradd --uid 10001 --home-dir /var/lib/qadra --create-home qadra
COPY --from=build /opt/qadra /opt/qadra
ENV PATH=/opt/qadra/bin:$PATH PYTHONUNBUFFERED=1 QADRA_HOME=/var/lib/qadra
USER 10001
WORKDIR /var/lib/qadra
VOLUME /var/lib/qadra
EXPOSE 8000
CMD ["qadra", "serve", "--host", "0.0.0.0", "--port", "8000"]
