"""The replicas of the four stateless stages. They import nothing of the Coordinator's, so that they start quickly."""

from typing import Any

from ray.serve.handle import DeploymentHandle

from keenwatch.serving.plan import Plan
from keenwatch.serving.remote import StageHost, remote
from keenwatch.serving.vitals import Vitals
from keenwatch.stages.building import build_encoder, build_model_access, build_reasoner
from keenwatch.stages.describer import Describer
from keenwatch.stages.encoder import Encoder
from keenwatch.stages.localizer import Localizer
from keenwatch.stages.model_access import ModelAccess
from keenwatch.stages.reasoner import Reasoner

Handle = DeploymentHandle[Any]


class EncoderHost(StageHost):
    def __init__(self, plan: Plan) -> None:
        plan.enter()
        vitals = Vitals(plan.stuck_s)
        super().__init__(build_encoder(plan.profile, vitals.loader(plan, "vision")), vitals)


class ReasonerHost(StageHost):
    def __init__(self, plan: Plan, encoder: Handle) -> None:
        plan.enter()
        vitals = Vitals(plan.stuck_s)
        load = vitals.loader(plan, "language")
        super().__init__(build_reasoner(plan.profile, load, remote(Encoder, encoder)), vitals)


class LocalizerHost(StageHost):
    def __init__(self, plan: Plan, reasoner: Handle) -> None:
        plan.enter()
        vitals = Vitals(plan.stuck_s)
        model = _model(plan.profile.models.localizer, plan, vitals, reasoner)
        super().__init__(Localizer(plan.profile, model, plan.loader().detector), vitals)


class DescriberHost(StageHost):
    def __init__(self, plan: Plan, reasoner: Handle) -> None:
        plan.enter()
        vitals = Vitals(plan.stuck_s)
        model = _model(plan.profile.models.describer, plan, vitals, reasoner)
        super().__init__(Describer(plan.profile, model), vitals)


def _model(name: str | None, plan: Plan, vitals: Vitals, reasoner: Handle) -> ModelAccess:
    load = vitals.loader(plan, "vision", "language")
    return build_model_access(name, plan.profile, load, remote(Reasoner, reasoner))
