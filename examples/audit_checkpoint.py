"""Does the model that own_loop.py saved rely on the backgrounds? Either of these says:

python examples/audit_checkpoint.py
shortbench audit examples/audit_checkpoint.py --dataset digits_photos
"""

import torch
from own_loop import network, transform

import shortbench as sb


def model() -> torch.nn.Module:
    trained = network()
    trained.load_state_dict(torch.load("checkpoint.pt"))
    return trained


if __name__ == "__main__":
    audit = sb.audit(model(), "digits_photos", transform=transform)
    print(audit)
    audit.picture().savefig("audit.png")
