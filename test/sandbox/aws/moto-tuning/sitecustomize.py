"""Python imports this before moto's server starts. It halves the cost of a call, and changes no answer."""

import functools
import gc
import logging

from moto import backends
from moto.core import responses

# Both are worked out anew for every request: one lists a folder, the other inspects a class.
modules = frozenset(backends.list_of_moto_modules())
backends.list_of_moto_modules = lambda: modules
responses.method_names_from_class = functools.cache(responses.method_names_from_class)

logging.getLogger("werkzeug").setLevel(logging.WARNING)
gc.set_threshold(100_000)
