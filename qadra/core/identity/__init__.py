"""Who someone is: by a password, or on the word of an OpenID Connect provider."""
