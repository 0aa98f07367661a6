from flows.services import provenance


def keep_to(who, execution):
    """Makes an execution private to one member, as a conversation's are, or with None to nobody."""
    provenance.record([execution["id"]], [provenance.owner(who and who.user.pk)])
    return execution
