"""Python imports this before moto's server starts. It makes calls cheaper, and changes no answer."""

import functools
import gc
import logging
from types import SimpleNamespace

from moto import backends
from moto.core import responses
from moto.ec2.models.core import TaggedEC2Resource
from moto.ec2.models.tags import TagBackend

# Both are worked out anew for every request: one lists a folder, the other inspects a class.
modules = frozenset(backends.list_of_moto_modules())
backends.list_of_moto_modules = lambda: modules
responses.method_names_from_class = functools.cache(responses.method_names_from_class)


def own_tags(resource):
    """moto searches every tag in the account for each resource, so a listing takes quadratic time."""
    tags = {resource.id: resource.ec2_backend.tags.get(resource.id, {})} if resource.id else {}
    return TagBackend.describe_tags(SimpleNamespace(tags=tags))


TaggedEC2Resource.get_tags = own_tags

logging.getLogger("werkzeug").setLevel(logging.WARNING)
gc.set_threshold(100_000)
