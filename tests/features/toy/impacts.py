"""What `plan` says of the toy operator, which runs nothing on the GPU nodes."""

from gpufleet.extension.planning.descriptors import controller_only

IMPACTS = controller_only("toy", used_for="StatefulSet")
