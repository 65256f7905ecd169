from gpufleet.kube.sorting import in_natural_order


def test_numbers_sort_by_their_value():
    names = ["cpu", "gpu-2", "gpu-9", "gpu-10", "r1-n10", "r2-n1", "r10-n1"]
    assert in_natural_order([*reversed(names), "cpu"]) == names
