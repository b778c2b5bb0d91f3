"""faiss's HNSW index, for `knnbench run --kernel hnsw.py:build --approximate --param efSearch=8,16,32,64`."""

import faiss


def build(X_train, M=16, efSearch=16):
    index = faiss.IndexHNSWFlat(X_train.shape[1], M)
    index.add(X_train)
    index.hnsw.efSearch = efSearch
    return index.search
