from typing import Any

from django.contrib.auth.views import PasswordChangeView
from django.contrib.messages.views import SuccessMessageMixin

RULES = "At least 8 characters. It must not be a common password, only digits, or like your name or email."


class PasswordView(SuccessMessageMixin, PasswordChangeView):
    """The page on which a member changes their own password."""

    template_name = "registration/password.html"
    success_url = "/"
    success_message = "Your password has been changed."

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form(form_class)
        form.fields["new_password1"].help_text = RULES
        return form
