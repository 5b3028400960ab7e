"""Makes the module of an open file, and gives trained weights back to a copy of the file."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jgrads._src.flax.constraints import load
from jgrads._src.flax.training import freeze_weights
from jgrads._src.keras.configs import attaching, specs, versions
from jgrads._src.keras.configs.packing import Packed
from jgrads._src.keras.files import limits
from jgrads._src.keras.files.archive import Archive, Refused
from jgrads._src.keras.models import description as d
from jgrads._src.keras.models import supplying
from jgrads._src.keras.models.describing import Described, Gap, Path, describe
from jgrads._src.keras.models.module import KerasModel
from jgrads._src.keras.models.printing import stub_weights
from jgrads._src.keras.models.supplying import Layers, at
from jgrads._src.keras.weights.slots import held
from jgrads._src.keras.weights.state import LEFT_BY_CALLS, is_weight


def described(archive: Archive, layers: Layers | None = None) -> Described:
    writer = versions.writer_of(archive)
    spec = specs.parse_model(archive.config, writer)
    if archive.copy is None and not archive.weights.groups:
        raise Refused(
            "it holds an architecture and no weights. Give `from_keras` or `convert` their "
            "file as `weights`"
        )
    attaching.attach(spec, archive, writer)
    return describe(spec, writer, layers)


def build(archive: Archive, layers: Layers, rngs: nnx.Rngs) -> KerasModel:
    found = described(archive, layers)
    supplied = supplying.chosen(found.gaps, layers)
    model, weights = skeleton(found, rngs), list(found.weights)
    for gap, layer in zip(found.gaps, supplied, strict=True):
        setattr(at(model, gap.path[:-1]), gap.path[-1], layer)
        weights += supplying.weights_for(gap, layer)
    for path, weight in weights:
        variable = _fitting(model, path, weight)
        load(variable, jax.device_put(np.asarray(weight.read(), held(variable).dtype)))
    frozen = (path for path, one in weights if any(array.is_frozen for array in one.sources))
    freeze_weights(model, [at(model, path) for path in frozen])
    model.eval()
    if not found.gaps:
        check_shapes(model, found.model)
    return model


def skeleton(found: Described, rngs: nnx.Rngs) -> KerasModel:
    """The module with abstract weights. Drawing them would take time and memory for nothing."""
    model = nnx.eval_shape(lambda: KerasModel(found.model, rngs=nnx.Rngs(0)))
    keys: dict[object, jax.Array] = {}
    for place, node in nnx.iter_graph(model, graph=True):
        if isinstance(node, nnx.RngKey):
            key = rngs["dropout" if "dropout" in rngs else "default"]()
            node.set_value(keys.setdefault(node.get_metadata("seed", place), key))
        elif isinstance(node, (nnx.RngCount, *LEFT_BY_CALLS)):
            old = held(node)
            limits.check_claim("a layer's state", 4 * math.prod(old.shape), limits.FREE_BYTES)
            node.set_value(jax.device_put(np.zeros(old.shape, old.dtype)))
    for path, weight in found.weights:
        _fitting(model, path, weight)
    return model


def _fitting(model: nnx.Module, path: Path, weight: Packed) -> nnx.Variable:
    variable = at(model, path)
    if (shape := held(variable).shape) != weight.shape:
        raise Refused(
            f"the weights do not fit: {'/'.join(path)} has the shape {shape} in the model, and "
            f"{weight.shape} in the file"
        )
    return variable


def check_shapes(model: KerasModel, about: d.Model) -> None:
    """Traces the model, as only that shows whether each layer's weights fit the layer before."""
    shapes = [shape for _, shape in about.declared]
    if any(shape is None or None in shape[1:] for shape in shapes):
        return
    inputs = [jax.ShapeDtypeStruct((s[0] or 1, *s[1:]), jnp.float32) for s in shapes if s]
    graph, state = nnx.split(model)
    try:
        jax.eval_shape(lambda state, inputs: nnx.merge(graph, state)(inputs), state, inputs)
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        place = "".join(n for n in getattr(error, "__notes__", ()) if n.startswith("It arose"))
        raise Refused(f"its layers and weights do not fit together: {error}. {place}") from error


def trained_arrays(model: nnx.Module, archive: Archive) -> dict[str, np.ndarray]:
    """The values of `model` for each array of the file, by its key."""
    found, arrays = described(archive), dict[str, np.ndarray]()
    weights = list(found.weights)
    try:
        for gap in found.gaps:
            weights += _of_gap(model, gap) if gap.arrays else []
        for path, weight in weights:
            value = np.asarray(_fitting(model, path, weight)[...])
            arrays |= dict(
                zip((one.key for one in weight.sources), weight.split(value), strict=True)
            )
    except AttributeError as error:
        raise Refused(f"the model no longer has the file's layers ({error})") from None
    # A variable that the file has no place for, such as a LoRA factor, would be lost in silence.
    saved = {id(at(model, path)) for path, _ in weights}
    for place, node in nnx.iter_graph(model, graph=True):
        if is_weight(node) and id(node) not in saved:
            raise Refused(f"it has no place for the variable {'/'.join(map(str, place))}")
    return arrays


def _of_gap(model: nnx.Module, gap: Gap) -> list[tuple[Path, Packed]]:
    """In converted source, a supplied layer is a method, and a list beside it holds the weights."""
    listed = (*gap.path[:-1], stub_weights(gap.path[-1]))
    if hasattr(at(model, listed[:-1]), listed[-1]):
        return [((*listed, str(n)), Packed([array])) for n, array in enumerate(gap.arrays)]
    return supplying.weights_for(gap, at(model, gap.path))
