"""The public surface is promised to every later release, so it changes only on purpose."""

import inspect
import io
import pickle
import pkgutil

import pytest

from jgrads.flax import from_tensorflow
from tests import public_api


def test_names_and_signatures_are_as_recorded():
    recorded, current = (
        set(public_api.PATH.read_text("utf-8").splitlines()),
        set(public_api.lines()),
    )
    assert not recorded - current, "these were changed or removed, which may break programs"
    assert not current - recorded, "run `make generate` to promise these"


@pytest.mark.parametrize("module", public_api.modules(), ids=lambda m: m.__name__)
def test_nothing_else_looks_public_and_everything_is_documented(module):
    visible = {k for k, v in vars(module).items() if k[0] != "_" and not inspect.ismodule(v)}
    assert visible <= set(public_api.exported(module))
    assert all(getattr(module, name).__doc__ for name in set(module.__all__) - {"newaxis"})  # None


def test_every_path_that_a_pickle_may_name_still_resolves():
    for path in public_api.PICKLED.read_text("utf-8").split():
        assert pkgutil.resolve_name(path).__name__ == path.partition(":")[2]


def test_the_pickle_of_an_import_names_nothing_private(tmp_path):
    tf = pytest.importorskip("tensorflow")
    named = set()

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(f"{module}:{name}")
            return super().find_class(module, name)

    module = tf.Module()
    module.scale = tf.Variable([2.0])

    @tf.function(input_signature=[tf.TensorSpec([None, 1])])
    def serve(x):
        mean, variance = tf.nn.moments(x, 0)
        x = tf.nn.batch_normalization(x, mean, variance, module.scale, module.scale, 1e-3)
        return tf.map_fn(tf.nn.silu, x)

    tf.saved_model.save(module, str(tmp_path), serve)
    for source in (serve, tmp_path):
        Watcher(io.BytesIO(pickle.dumps(from_tensorflow(source)))).load()
    ours = {path for path in named if path.startswith("jgrads")}
    assert ours == {"jgrads.flax:ImportedModel", "jgrads.flax:ImportedModel._source_from"}
    assert not [path for path in named if "PyTreeDef" in path]
