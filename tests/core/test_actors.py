import pytest

from qadra.core.actors import Actor
from qadra.core.models import Tenant


def test_only_the_system_actor_has_no_user_and_it_holds_every_role():
    tenant = Tenant(name="north")
    assert Actor.system(tenant).holds("finance")
    with pytest.raises(ValueError, match=r"Actor\.system"):
        Actor(tenant=tenant, user=None)
