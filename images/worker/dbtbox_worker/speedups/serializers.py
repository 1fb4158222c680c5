"""Put off mashumaro's work for each of dbt's classes until the class is first serialised.

Even where dbt asks for lazy compilation, mashumaro generates and compiles four stubs for each of
several hundred classes. A closure does the same job. The methods that are then generated are baked.
"""

from collections.abc import Callable
from typing import Any

from dbtbox_worker.speedups import methods


def defer() -> None:
    """Replace the two functions that mashumaro's mixin calls for each new class."""
    from mashumaro.core.meta.code.builder import CodeBuilder
    from mashumaro.mixins import dict as mixin

    def unpacker_name(params: dict[str, Any]) -> Any:
        return CodeBuilder.get_unpack_method_name(
            format_name=params.get("format_name", "dict"), decoder=params.get("decoder")
        )

    def packer_name(params: dict[str, Any]) -> Any:
        return CodeBuilder.get_pack_method_name(
            format_name=params.get("format_name", "dict"), encoder=params.get("encoder")
        )

    mixin.compile_mixin_unpacker = _deferred(mixin.compile_mixin_unpacker, unpacker_name, True)
    mixin.compile_mixin_packer = _deferred(mixin.compile_mixin_packer, packer_name, False)


def _deferred(
    stock: Callable[..., None], name_of: Callable[[dict[str, Any]], Any], on_class: bool
) -> Callable[..., None]:
    def install(cls: type, **params: Any) -> None:
        name = name_of(params)

        def stub(receiver: Any, *args: Any, **kwargs: Any) -> Any:
            if cls.__dict__[name] is method and (params or not methods.restore(cls, name)):
                stock(cls, **params)
            bound = cls.__dict__[name].__get__(*((None, receiver) if on_class else (receiver,)))
            return bound(*args, **kwargs)

        method: Any = classmethod(stub) if on_class else stub
        setattr(cls, name, method)
        setattr(cls, name.public, method)

    return install
