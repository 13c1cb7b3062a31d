"""Fused AdamW with fp32 master weights, gradient clipping and loss scaling. A step never synchronizes with the host."""

import torch
from thinc.api import Optimizer
from torch import Tensor

# The head and the gates start untrained, and the encoder pretrained.
LEARN_RATE_FACTORS = {"encoder": 1, "head": 10, "gates": 30}
INITIAL_LOSS_SCALE, LOSS_SCALE_DOUBLING_STEPS = 2.0**12, 1000  # for fp16
_LOSS_SCALE_KEY = "loss_scale/"


class FusedAdamW:
    def __init__(self, model: torch.nn.Module) -> None:
        self.model_parameters = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        # An fp32 parameter shares its storage with its master.
        self.master_parameters = {name: weight.detach().float() for name, weight in self.model_parameters.items()}
        masters = list(self.master_parameters.values())
        device, sizes = masters[0].device, [master.numel() for master in masters]
        self._gradients = torch.zeros(sum(sizes), device=device)
        for master, gradient in zip(masters, self._gradients.split(sizes), strict=True):
            master.grad = gradient.view_as(master)
        self._names_by_dtype: dict[torch.dtype, list[str]] = {}
        groups: dict[tuple[str, bool], list[Tensor]] = {}
        for name, weight in self.model_parameters.items():
            self._names_by_dtype.setdefault(weight.dtype, []).append(name)
            groups.setdefault((name.partition(".")[0], weight.dim() > 1), []).append(self.master_parameters[name])
        self._factors = torch.tensor([float(LEARN_RATE_FACTORS[prefix]) for prefix, _ in groups], device=device)
        self._learn_rates = torch.zeros_like(self._factors)  # a tensor, so that a CUDA graph reads the current values
        self.adam = torch.optim.AdamW(
            [
                {"params": parameters, "lr": learn_rate, "has_weight_decay": is_matrix}
                for ((_, is_matrix), parameters), learn_rate in zip(groups.items(), self._learn_rates, strict=True)
            ],
            fused=True,
        )
        self._is_scaled = torch.float16 in self._names_by_dtype
        self.loss_scale = torch.tensor(INITIAL_LOSS_SCALE if self._is_scaled else 1.0, device=device)
        self._max_norm = 0.0

    @property
    def has_gradients(self) -> bool:
        return any(weight.grad is not None for weight in self.model_parameters.values())

    def configure(self, settings: Optimizer, learn_rate: float) -> None:
        """Take the hyperparameters of the next step from Thinc's optimizer."""
        torch.mul(self._factors, learn_rate, out=self._learn_rates)
        self._max_norm = settings.grad_clip
        for group in self.adam.param_groups:
            group["weight_decay"] = settings.L2 * group["has_weight_decay"]
            group["betas"], group["eps"] = (settings.b1, settings.b2), settings.eps

    @torch.no_grad()
    def step(self) -> None:
        """Apply and clear the gradients of `loss * loss_scale`. If they are not finite, only halve `loss_scale`."""
        for names in self._names_by_dtype.values():
            weights = [self.model_parameters[name] for name in names]
            gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
            torch._foreach_copy_([self.master_parameters[name].grad for name in names], gradients)  # type: ignore[misc]
        for weight in self.model_parameters.values():
            weight.grad = None
        norm = (self._gradients @ self._gradients).sqrt() / self.loss_scale
        is_finite = norm.isfinite()
        # The fused kernel divides the gradients by `grad_scale`, which unscales and clips them without another pass.
        clipping = (norm / self._max_norm).clamp(min=1) if self._max_norm else 1
        self.adam.grad_scale = self.loss_scale * clipping  # type: ignore[attr-defined]
        self.adam.found_inf = (~is_finite).float()  # type: ignore[attr-defined]
        for group in self.adam.param_groups:
            group["capturable"] = norm.is_cuda and torch.cuda.is_current_stream_capturing()
        self.adam.step()
        self.loss_scale *= torch.where(is_finite, 2 ** (self._is_scaled / LOSS_SCALE_DOUBLING_STEPS), 0.5)
        self._update_model_parameters()

    def check_gradients_finite(self) -> None:
        """Raise if a step was skipped for any reason but fp16 overflow. This synchronizes with the device."""
        if self.loss_scale.item() < 1:
            self.loss_scale.fill_(1)
            raise FloatingPointError("The gradient is not finite. Lower the learning rate.")

    def get_state(self) -> dict[str, Tensor]:
        state = {f"weight/{name}": master for name, master in self.master_parameters.items()}
        for name, master in self.master_parameters.items():
            state |= {f"{kind}/{name}": tensor for kind, tensor in self.adam.state[master].items()}
        return state | ({_LOSS_SCALE_KEY: self.loss_scale} if self._is_scaled else {})

    @torch.no_grad()
    def load_state(self, state: dict[str, Tensor]) -> None:
        for key, tensor in state.items():
            kind, _, name = key.partition("/")
            if kind == "weight":
                self.master_parameters[name].copy_(tensor)
            elif key != _LOSS_SCALE_KEY:
                self.adam.state[self.master_parameters[name]][kind] = tensor.to(self.loss_scale.device, copy=True)
            elif self._is_scaled:
                self.loss_scale.copy_(tensor)
        self._update_model_parameters()

    def _update_model_parameters(self) -> None:
        for dtype, names in self._names_by_dtype.items():
            if dtype != torch.float32:
                weights = [self.model_parameters[name] for name in names]
                torch._foreach_copy_(weights, [self.master_parameters[name] for name in names])  # type: ignore[arg-type]
