"""The web layer that apps share: middleware, sign-in, the API's base classes, the admin site and page helpers."""
