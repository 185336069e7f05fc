"""The suite that ships."""

from shortbench.data.suites import Suite, register_suite

register_suite(
    Suite(
        name="core",
        version=1,
        description="Five unlike shortcuts, from digits to photographs",
        tasks=(
            "mnist_cifar_small@2",
            "mnist_cifar_partial@2",
            "collages_2block@2",
            "colored_mnist@2",
            "waterbirds@2",
        ),
    )
)
