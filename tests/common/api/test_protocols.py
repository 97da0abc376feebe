"""Each Protocol declares exactly the RPCs of its service's proto."""

from annotationlib import Format, get_annotations
from collections.abc import Generator, Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import get_args, get_origin, get_protocol_members

import pytest

from timbrel.common.api import protocols
from timbrel.common.api.methods import list_methods
from timbrel.common.api.services import SERVICES

PROTO_PATHS = sorted((Path(__file__).parents[3] / "protos/timbrel/v1").glob("*.proto"))


def get_protocol(spec):
    return getattr(protocols, f"{spec.name.title()}Api")


def resolve_annotations(function):
    """Return the parameter and return types, whose modules are imported only for mypy."""
    names = [path.stem for path in PROTO_PATHS]
    modules = {name: import_module(f"timbrel.v1.{name}_pb2") for name in names}
    namespace = vars(modules["song"]) | vars(protocols) | modules | {"pb": modules["recommend"]}
    namespace |= {f"{name}_pb2": module for name, module in modules.items()}
    annotations = get_annotations(function, format=Format.STRING)
    return [eval(annotation, namespace) for annotation in annotations.values()]


def split_stream_type(annotation):
    """Return `(message_class, is_stream)`."""
    if get_origin(annotation) in (Generator, Iterable, Iterator):
        return get_args(annotation)[0], True
    return annotation, False


@pytest.mark.parametrize("spec", SERVICES.values(), ids=SERVICES)
def test_protocol_has_exactly_the_methods_of_its_proto(spec):
    expected = {method.python_name for method in list_methods(spec.descriptor)}
    assert get_protocol_members(get_protocol(spec)) == expected


@pytest.mark.parametrize("spec", SERVICES.values(), ids=SERVICES)
def test_protocol_has_the_message_types_and_streams_of_its_proto(spec):
    for method in list_methods(spec.descriptor):
        function = getattr(get_protocol(spec), method.python_name)
        assert list(map(split_stream_type, resolve_annotations(function))) == [
            (method.request, method.takes_stream),
            (method.response, method.returns_stream),
        ], method.name


@pytest.mark.parametrize("name", [path.stem for path in PROTO_PATHS])
def test_proto_has_the_go_and_java_options(name):
    options = import_module(f"timbrel.v1.{name}_pb2").DESCRIPTOR.GetOptions()
    assert options.go_package == "timbrel/v1;timbrelv1"
    assert (options.java_package, options.java_multiple_files) == ("timbrel.v1", True)
    assert options.java_outer_classname == f"{name.title().replace('_', '')}Proto"
