"""The ops that have a gradient in TensorFlow and that the importer cannot run, by the reason."""

from tensorflow.python.framework import ops

from tests.api.raw.support import definition

_GROUPS = {
    "They span devices, and an imported model is one program. Shard it with JAX": """
        AllToAll CollectivePermute CrossReplicaSum NcclAllReduce NcclBroadcast NcclReduce
        TPUEmbeddingActivations XlaSpmdFullToShardShape XlaSpmdShardToFullShape
    """,
    "Their weights are one buffer whose layout is cuDNN's own": "CudnnRNN CudnnRNNV2 CudnnRNNV3",
    "They work on CSR matrices, which are opaque objects in a graph": """
        CSRSparseMatrixToDense CSRSparseMatrixToSparseTensor DenseToCSRSparseMatrix SparseMatrixAdd
        SparseMatrixMatMul SparseMatrixMul SparseMatrixSoftmax SparseMatrixSparseMatMul
        SparseMatrixTranspose SparseTensorToCSRSparseMatrix
    """,
    "They pack a ragged or other composite tensor into an opaque object, as `tf.map_fn` does": """
        CompositeTensorVariantFromComponents CompositeTensorVariantToComponents
        RaggedTensorFromVariant RaggedTensorToVariant
    """,
    "They are early forms of the `TensorArray*V3` ops, which do run": """
        TensorArrayConcat TensorArrayConcatV2 TensorArrayGather TensorArrayGatherV2 TensorArrayRead
        TensorArrayReadV2 TensorArrayScatter TensorArrayScatterV2 TensorArraySplit
        TensorArraySplitV2 TensorArrayWrite TensorArrayWriteV2
    """,
    "An imported model never runs Python": "EagerPyFunc",
}
UNSUPPORTED = {reason: names.split() for reason, names in _GROUPS.items()}


def with_gradients():
    """TensorFlow's ops that have a gradient function, and are not just marked as having none."""
    registry = ops._gradient_registry
    # Each use of `tf.custom_gradient` registers a function too, under a name that is no op's.
    return {op for op in registry.list() if registry.lookup(op) and definition(op)}
