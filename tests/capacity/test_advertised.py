from gpufleet.model.pools import advertised_gpus


def test_only_shared_resources_are_multiplied_and_renamed():
    devices = {"gpu": 2, "1g.10gb+me": 3, "2g.20gb": 0}
    offered = advertised_gpus(devices, "mixed", {"nvidia.com/gpu": 4}, rename=True)
    assert offered == {"nvidia.com/gpu.shared": 8, "nvidia.com/mig-1g.10gb.me": 3}


def test_the_single_strategy_offers_instances_as_gpus():
    offered = advertised_gpus(
        {"gpu": 0, "1g.10gb": 7}, "single", {"nvidia.com/gpu": 2}, rename=False
    )
    assert offered == {"nvidia.com/gpu": 14}
