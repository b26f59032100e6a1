"""Teaches Numba the classes of `fields.py`. A view is a pointer and three sizes; a field is an offset."""

from functools import reduce
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
)

AXES = "experts", "outputs", "width"


class _View(types.Type):  # type: ignore[misc]
    def __init__(self, cls: Any) -> None:
        self.cls = cls
        super().__init__(f"{cls.__module__}.{cls.__qualname__}")


class _Model(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, view: Any) -> None:
        sizes = [(axis, types.intp) for axis in AXES]
        super().__init__(manager, view, [("first", types.CPointer(types.float64)), *sizes])


class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = _View

    def generic_resolve(self, view: Any, name: str) -> Any:
        return _type_of(view, name) if name == "cells" or name in view.cls.fields else None


def _type_of(view: Any, name: str) -> Any:
    if name == "cells":
        return types.float64[::1]
    field = view.cls.fields[name]
    if field.of:
        return types.UniTuple(_View(field.of), *field.axes) if field.axes else _View(field.of)
    return types.Array(types.float64, len(field.axes), "C") if field.axes else types.float64


class _Emitter:
    """Writes the instructions that reach into one view."""

    def __init__(self, context: Any, builder: Any, view: Any, value: Any) -> None:
        self.context, self.builder = context, builder
        self.parts = context.make_helper(builder, view, value)

    def length(self, axis: int | str) -> Any:
        return getattr(self.parts, axis) if isinstance(axis, str) else cgutils.intp_t(axis)

    def product(self, *axes: int | str) -> Any:
        return reduce(self.builder.mul, map(self.length, axes))

    def count(self, size: Any) -> Any:
        return reduce(self.builder.add, (self.product(n, *axes) for axes, n in size.items()), self.length(0))

    def pointer(self, offset: Any) -> Any:
        return self.builder.gep(self.parts.first, [self.count(offset)], inbounds=True)

    def array(self, array_type: Any, first: Any, lengths: list[Any]) -> Any:
        made, eight = self.context.make_array(array_type)(self.context, self.builder), self.length(8)
        strides = [reduce(self.builder.mul, lengths[k + 1 :], eight) for k in range(len(lengths))]
        self.context.populate_array(
            made, data=first, shape=lengths, strides=strides, itemsize=eight, meminfo=None
        )
        return made._getvalue()

    def view(self, offset: Any) -> Any:
        return cgutils.pack_struct(self.builder, [self.pointer(offset), *map(self.length, AXES)])


def _get(context: Any, builder: Any, view: Any, value: Any, name: str) -> Any:
    emit, result = _Emitter(context, builder, view, value), _type_of(view, name)
    if name == "cells":
        return emit.array(result, emit.parts.first, [emit.count(view.cls.extent)])
    field = view.cls.fields[name]
    offset = view.cls.offsets[field]
    if field.of and field.axes:
        offsets = [sum([field.of.extent] * index, offset) for index in range(*field.axes)]
        return context.make_tuple(builder, result, [emit.view(each) for each in offsets])
    if field.of:
        return emit.view(offset)
    if field.axes:
        return emit.array(result, emit.pointer(offset), [*map(emit.length, field.axes)])
    return builder.load(emit.pointer(offset))


def _set(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    view, given = signature.args
    pointer = _Emitter(context, builder, view, values[0]).pointer(view.cls.offsets[view.cls.fields[name]])
    builder.store(context.cast(builder, values[1], given, types.float64), pointer)


def register(cls: Any) -> None:
    """Let compiled code call `cls(cells, shape)`."""

    def construct(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = context.make_array(signature.args[0])(context, builder, values[0]).data
        return cgutils.pack_struct(builder, [first, *cgutils.unpack_tuple(builder, values[1])])

    type_callable(cls)(lambda _: lambda cells, shape: _View(cls))
    lower_builtin(cls, types.Array, types.BaseTuple)(construct)


register_model(_View)(_Model)
infer_getattr(_Attributes)
lower_getattr_generic(_View)(_get)
lower_setattr_generic(_View)(_set)
