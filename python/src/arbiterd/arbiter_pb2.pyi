import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Isolation(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ISOLATION_UNSPECIFIED: _ClassVar[Isolation]
    ISOLATION_PRIVATE_STATE: _ClassVar[Isolation]
    ISOLATION_SEALED: _ClassVar[Isolation]

class BranchStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    BRANCH_STATUS_UNSPECIFIED: _ClassVar[BranchStatus]
    BRANCH_STATUS_VOTED: _ClassVar[BranchStatus]
    BRANCH_STATUS_FAILED: _ClassVar[BranchStatus]
    BRANCH_STATUS_DISCARDED: _ClassVar[BranchStatus]

class HistoryRule(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    HISTORY_RULE_UNSPECIFIED: _ClassVar[HistoryRule]
    HISTORY_RULE_SAME_HISTORY: _ClassVar[HistoryRule]
    HISTORY_RULE_SAME_WORLD: _ClassVar[HistoryRule]

class ValueMatch(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VALUE_MATCH_UNSPECIFIED: _ClassVar[ValueMatch]
    VALUE_MATCH_EXACT: _ClassVar[ValueMatch]
    VALUE_MATCH_TEXT: _ClassVar[ValueMatch]
    VALUE_MATCH_JSON: _ClassVar[ValueMatch]
    VALUE_MATCH_ANSWER: _ClassVar[ValueMatch]

class Verdict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VERDICT_UNSPECIFIED: _ClassVar[Verdict]
    VERDICT_COMMIT: _ClassVar[Verdict]
    VERDICT_PROVISIONAL: _ClassVar[Verdict]
    VERDICT_REEXPAND: _ClassVar[Verdict]
    VERDICT_ESCALATE: _ClassVar[Verdict]

class Effect(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    EFFECT_UNSPECIFIED: _ClassVar[Effect]
    EFFECT_NOTE: _ClassVar[Effect]
    EFFECT_PROVISIONAL: _ClassVar[Effect]
    EFFECT_REEXPAND: _ClassVar[Effect]
    EFFECT_ESCALATE: _ClassVar[Effect]

class FindingCode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FINDING_CODE_UNSPECIFIED: _ClassVar[FindingCode]
    FINDING_CODE_INVALID_VALUE: _ClassVar[FindingCode]
    FINDING_CODE_REJECTED_INPUT: _ClassVar[FindingCode]
    FINDING_CODE_INPUT_UNKNOWN: _ClassVar[FindingCode]
    FINDING_CODE_PROVENANCE_UNKNOWN: _ClassVar[FindingCode]
    FINDING_CODE_PARENTS_DIVERGED: _ClassVar[FindingCode]
    FINDING_CODE_HISTORY_DIVERGED: _ClassVar[FindingCode]
    FINDING_CODE_OBSERVATION_MISSING: _ClassVar[FindingCode]
    FINDING_CODE_ENTANGLED: _ClassVar[FindingCode]
    FINDING_CODE_LEDGER_UNKNOWN: _ClassVar[FindingCode]
    FINDING_CODE_CORRELATED_VOTES: _ClassVar[FindingCode]
    FINDING_CODE_UNDER_REPLICATED: _ClassVar[FindingCode]
    FINDING_CODE_TIE: _ClassVar[FindingCode]
    FINDING_CODE_NO_QUORUM: _ClassVar[FindingCode]
    FINDING_CODE_EXCESS_MARGIN: _ClassVar[FindingCode]
    FINDING_CODE_THIN_ANCESTOR: _ClassVar[FindingCode]
    FINDING_CODE_SHARED_FAULT_DOMAIN: _ClassVar[FindingCode]
    FINDING_CODE_CROSS_CHECKED: _ClassVar[FindingCode]
    FINDING_CODE_CROSS_CHECK_FAILED: _ClassVar[FindingCode]
    FINDING_CODE_CROSS_CHECK_UNSETTLED: _ClassVar[FindingCode]
    FINDING_CODE_LATENCY_ANOMALY: _ClassVar[FindingCode]
    FINDING_CODE_BUDGET_EXHAUSTED: _ClassVar[FindingCode]
    FINDING_CODE_UNVOUCHED_TARGET: _ClassVar[FindingCode]
    FINDING_CODE_SHARED_DRAFT: _ClassVar[FindingCode]

class Contamination(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CONTAMINATION_UNSPECIFIED: _ClassVar[Contamination]
    CONTAMINATION_UPSTREAM: _ClassVar[Contamination]
    CONTAMINATION_DIVERGED: _ClassVar[Contamination]
    CONTAMINATION_CAUSAL: _ClassVar[Contamination]
    CONTAMINATION_CORRELATED: _ClassVar[Contamination]
    CONTAMINATION_UNVOUCHED: _ClassVar[Contamination]

class Action(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ACTION_UNSPECIFIED: _ClassVar[Action]
    ACTION_AWAIT: _ClassVar[Action]
    ACTION_ADD_REPLICAS: _ClassVar[Action]
    ACTION_RERUN: _ClassVar[Action]
    ACTION_SUPPLY_EVIDENCE: _ClassVar[Action]
    ACTION_CROSS_CHECK: _ClassVar[Action]
    ACTION_REVIEW: _ClassVar[Action]

class Standing(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STANDING_UNSPECIFIED: _ClassVar[Standing]
    STANDING_ENDORSED: _ClassVar[Standing]
    STANDING_DISSENTED: _ClassVar[Standing]
    STANDING_POISONED: _ClassVar[Standing]
    STANDING_DUPLICATE: _ClassVar[Standing]
    STANDING_VOID: _ClassVar[Standing]
    STANDING_FAILED: _ClassVar[Standing]
    STANDING_DISCARDED: _ClassVar[Standing]
    STANDING_DRAFTED: _ClassVar[Standing]
ISOLATION_UNSPECIFIED: Isolation
ISOLATION_PRIVATE_STATE: Isolation
ISOLATION_SEALED: Isolation
BRANCH_STATUS_UNSPECIFIED: BranchStatus
BRANCH_STATUS_VOTED: BranchStatus
BRANCH_STATUS_FAILED: BranchStatus
BRANCH_STATUS_DISCARDED: BranchStatus
HISTORY_RULE_UNSPECIFIED: HistoryRule
HISTORY_RULE_SAME_HISTORY: HistoryRule
HISTORY_RULE_SAME_WORLD: HistoryRule
VALUE_MATCH_UNSPECIFIED: ValueMatch
VALUE_MATCH_EXACT: ValueMatch
VALUE_MATCH_TEXT: ValueMatch
VALUE_MATCH_JSON: ValueMatch
VALUE_MATCH_ANSWER: ValueMatch
VERDICT_UNSPECIFIED: Verdict
VERDICT_COMMIT: Verdict
VERDICT_PROVISIONAL: Verdict
VERDICT_REEXPAND: Verdict
VERDICT_ESCALATE: Verdict
EFFECT_UNSPECIFIED: Effect
EFFECT_NOTE: Effect
EFFECT_PROVISIONAL: Effect
EFFECT_REEXPAND: Effect
EFFECT_ESCALATE: Effect
FINDING_CODE_UNSPECIFIED: FindingCode
FINDING_CODE_INVALID_VALUE: FindingCode
FINDING_CODE_REJECTED_INPUT: FindingCode
FINDING_CODE_INPUT_UNKNOWN: FindingCode
FINDING_CODE_PROVENANCE_UNKNOWN: FindingCode
FINDING_CODE_PARENTS_DIVERGED: FindingCode
FINDING_CODE_HISTORY_DIVERGED: FindingCode
FINDING_CODE_OBSERVATION_MISSING: FindingCode
FINDING_CODE_ENTANGLED: FindingCode
FINDING_CODE_LEDGER_UNKNOWN: FindingCode
FINDING_CODE_CORRELATED_VOTES: FindingCode
FINDING_CODE_UNDER_REPLICATED: FindingCode
FINDING_CODE_TIE: FindingCode
FINDING_CODE_NO_QUORUM: FindingCode
FINDING_CODE_EXCESS_MARGIN: FindingCode
FINDING_CODE_THIN_ANCESTOR: FindingCode
FINDING_CODE_SHARED_FAULT_DOMAIN: FindingCode
FINDING_CODE_CROSS_CHECKED: FindingCode
FINDING_CODE_CROSS_CHECK_FAILED: FindingCode
FINDING_CODE_CROSS_CHECK_UNSETTLED: FindingCode
FINDING_CODE_LATENCY_ANOMALY: FindingCode
FINDING_CODE_BUDGET_EXHAUSTED: FindingCode
FINDING_CODE_UNVOUCHED_TARGET: FindingCode
FINDING_CODE_SHARED_DRAFT: FindingCode
CONTAMINATION_UNSPECIFIED: Contamination
CONTAMINATION_UPSTREAM: Contamination
CONTAMINATION_DIVERGED: Contamination
CONTAMINATION_CAUSAL: Contamination
CONTAMINATION_CORRELATED: Contamination
CONTAMINATION_UNVOUCHED: Contamination
ACTION_UNSPECIFIED: Action
ACTION_AWAIT: Action
ACTION_ADD_REPLICAS: Action
ACTION_RERUN: Action
ACTION_SUPPLY_EVIDENCE: Action
ACTION_CROSS_CHECK: Action
ACTION_REVIEW: Action
STANDING_UNSPECIFIED: Standing
STANDING_ENDORSED: Standing
STANDING_DISSENTED: Standing
STANDING_POISONED: Standing
STANDING_DUPLICATE: Standing
STANDING_VOID: Standing
STANDING_FAILED: Standing
STANDING_DISCARDED: Standing
STANDING_DRAFTED: Standing

class ArbitrateRequest(_message.Message):
    __slots__ = ("merge_node", "nodes", "branches", "checkpoints", "baselines", "policy", "workflow", "explain", "run_id", "plans", "reports", "reports_steps")
    MERGE_NODE_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    BRANCHES_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINTS_FIELD_NUMBER: _ClassVar[int]
    BASELINES_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    WORKFLOW_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    PLANS_FIELD_NUMBER: _ClassVar[int]
    REPORTS_FIELD_NUMBER: _ClassVar[int]
    REPORTS_STEPS_FIELD_NUMBER: _ClassVar[int]
    merge_node: str
    nodes: _containers.RepeatedCompositeFieldContainer[Node]
    branches: _containers.RepeatedCompositeFieldContainer[Branch]
    checkpoints: _containers.RepeatedCompositeFieldContainer[Checkpoint]
    baselines: _containers.RepeatedCompositeFieldContainer[Baseline]
    policy: Policy
    workflow: str
    explain: bool
    run_id: str
    plans: _containers.RepeatedCompositeFieldContainer[Node]
    reports: _containers.RepeatedCompositeFieldContainer[StepReport]
    reports_steps: bool
    def __init__(self, merge_node: _Optional[str] = ..., nodes: _Optional[_Iterable[_Union[Node, _Mapping]]] = ..., branches: _Optional[_Iterable[_Union[Branch, _Mapping]]] = ..., checkpoints: _Optional[_Iterable[_Union[Checkpoint, _Mapping]]] = ..., baselines: _Optional[_Iterable[_Union[Baseline, _Mapping]]] = ..., policy: _Optional[_Union[Policy, _Mapping]] = ..., workflow: _Optional[str] = ..., explain: bool = ..., run_id: _Optional[str] = ..., plans: _Optional[_Iterable[_Union[Node, _Mapping]]] = ..., reports: _Optional[_Iterable[_Union[StepReport, _Mapping]]] = ..., reports_steps: bool = ...) -> None: ...

class ArbitrateResponse(_message.Message):
    __slots__ = ("decision", "terms")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    decision: Decision
    terms: _containers.RepeatedCompositeFieldContainer[Terms]
    def __init__(self, decision: _Optional[_Union[Decision, _Mapping]] = ..., terms: _Optional[_Iterable[_Union[Terms, _Mapping]]] = ...) -> None: ...

class ArbitrateStreamRequest(_message.Message):
    __slots__ = ("decide", "nodes", "branches", "checkpoints", "baselines", "policy", "workflow", "explain", "discard", "run_id", "plans", "reports", "reports_steps")
    DECIDE_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    BRANCHES_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINTS_FIELD_NUMBER: _ClassVar[int]
    BASELINES_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    WORKFLOW_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    DISCARD_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    PLANS_FIELD_NUMBER: _ClassVar[int]
    REPORTS_FIELD_NUMBER: _ClassVar[int]
    REPORTS_STEPS_FIELD_NUMBER: _ClassVar[int]
    decide: _containers.RepeatedScalarFieldContainer[str]
    nodes: _containers.RepeatedCompositeFieldContainer[Node]
    branches: _containers.RepeatedCompositeFieldContainer[Branch]
    checkpoints: _containers.RepeatedCompositeFieldContainer[Checkpoint]
    baselines: _containers.RepeatedCompositeFieldContainer[Baseline]
    policy: Policy
    workflow: str
    explain: bool
    discard: _containers.RepeatedScalarFieldContainer[str]
    run_id: str
    plans: _containers.RepeatedCompositeFieldContainer[Node]
    reports: _containers.RepeatedCompositeFieldContainer[StepReport]
    reports_steps: bool
    def __init__(self, decide: _Optional[_Iterable[str]] = ..., nodes: _Optional[_Iterable[_Union[Node, _Mapping]]] = ..., branches: _Optional[_Iterable[_Union[Branch, _Mapping]]] = ..., checkpoints: _Optional[_Iterable[_Union[Checkpoint, _Mapping]]] = ..., baselines: _Optional[_Iterable[_Union[Baseline, _Mapping]]] = ..., policy: _Optional[_Union[Policy, _Mapping]] = ..., workflow: _Optional[str] = ..., explain: bool = ..., discard: _Optional[_Iterable[str]] = ..., run_id: _Optional[str] = ..., plans: _Optional[_Iterable[_Union[Node, _Mapping]]] = ..., reports: _Optional[_Iterable[_Union[StepReport, _Mapping]]] = ..., reports_steps: bool = ...) -> None: ...

class ArbitrateStreamResponse(_message.Message):
    __slots__ = ("decisions", "terms")
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    decisions: _containers.RepeatedCompositeFieldContainer[Decision]
    terms: _containers.RepeatedCompositeFieldContainer[Terms]
    def __init__(self, decisions: _Optional[_Iterable[_Union[Decision, _Mapping]]] = ..., terms: _Optional[_Iterable[_Union[Terms, _Mapping]]] = ...) -> None: ...

class Terms(_message.Message):
    __slots__ = ("node_id", "fewest_seats", "max_branches")
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    FEWEST_SEATS_FIELD_NUMBER: _ClassVar[int]
    MAX_BRANCHES_FIELD_NUMBER: _ClassVar[int]
    node_id: str
    fewest_seats: int
    max_branches: int
    def __init__(self, node_id: _Optional[str] = ..., fewest_seats: _Optional[int] = ..., max_branches: _Optional[int] = ...) -> None: ...

class StepReport(_message.Message):
    __slots__ = ("node_id", "verdict", "contamination", "tokens", "model_calls", "losses", "cost_only")
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    CONTAMINATION_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    MODEL_CALLS_FIELD_NUMBER: _ClassVar[int]
    LOSSES_FIELD_NUMBER: _ClassVar[int]
    COST_ONLY_FIELD_NUMBER: _ClassVar[int]
    node_id: str
    verdict: Verdict
    contamination: _containers.RepeatedScalarFieldContainer[Contamination]
    tokens: int
    model_calls: int
    losses: _containers.RepeatedCompositeFieldContainer[Loss]
    cost_only: bool
    def __init__(self, node_id: _Optional[str] = ..., verdict: _Optional[_Union[Verdict, str]] = ..., contamination: _Optional[_Iterable[_Union[Contamination, str]]] = ..., tokens: _Optional[int] = ..., model_calls: _Optional[int] = ..., losses: _Optional[_Iterable[_Union[Loss, _Mapping]]] = ..., cost_only: bool = ...) -> None: ...

class Loss(_message.Message):
    __slots__ = ("kind", "tokens")
    KIND_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    kind: Contamination
    tokens: int
    def __init__(self, kind: _Optional[_Union[Contamination, str]] = ..., tokens: _Optional[int] = ...) -> None: ...

class Node(_message.Message):
    __slots__ = ("id", "depends_on", "launched", "quorum", "required_observations", "isolation", "first_sequence", "cross_check_of", "max_faults", "history_rule", "value_match", "max_branches", "draft", "given", "summary")
    ID_FIELD_NUMBER: _ClassVar[int]
    DEPENDS_ON_FIELD_NUMBER: _ClassVar[int]
    LAUNCHED_FIELD_NUMBER: _ClassVar[int]
    QUORUM_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_OBSERVATIONS_FIELD_NUMBER: _ClassVar[int]
    ISOLATION_FIELD_NUMBER: _ClassVar[int]
    FIRST_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    CROSS_CHECK_OF_FIELD_NUMBER: _ClassVar[int]
    MAX_FAULTS_FIELD_NUMBER: _ClassVar[int]
    HISTORY_RULE_FIELD_NUMBER: _ClassVar[int]
    VALUE_MATCH_FIELD_NUMBER: _ClassVar[int]
    MAX_BRANCHES_FIELD_NUMBER: _ClassVar[int]
    DRAFT_FIELD_NUMBER: _ClassVar[int]
    GIVEN_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    id: str
    depends_on: _containers.RepeatedScalarFieldContainer[str]
    launched: int
    quorum: Quorum
    required_observations: _containers.RepeatedScalarFieldContainer[str]
    isolation: Isolation
    first_sequence: int
    cross_check_of: str
    max_faults: int
    history_rule: HistoryRule
    value_match: ValueMatch
    max_branches: int
    draft: bool
    given: Given
    summary: Summary
    def __init__(self, id: _Optional[str] = ..., depends_on: _Optional[_Iterable[str]] = ..., launched: _Optional[int] = ..., quorum: _Optional[_Union[Quorum, _Mapping]] = ..., required_observations: _Optional[_Iterable[str]] = ..., isolation: _Optional[_Union[Isolation, str]] = ..., first_sequence: _Optional[int] = ..., cross_check_of: _Optional[str] = ..., max_faults: _Optional[int] = ..., history_rule: _Optional[_Union[HistoryRule, str]] = ..., value_match: _Optional[_Union[ValueMatch, str]] = ..., max_branches: _Optional[int] = ..., draft: bool = ..., given: _Optional[_Union[Given, _Mapping]] = ..., summary: _Optional[_Union[Summary, _Mapping]] = ...) -> None: ...

class Quorum(_message.Message):
    __slots__ = ("seats", "of", "lead")
    SEATS_FIELD_NUMBER: _ClassVar[int]
    OF_FIELD_NUMBER: _ClassVar[int]
    LEAD_FIELD_NUMBER: _ClassVar[int]
    seats: int
    of: int
    lead: int
    def __init__(self, seats: _Optional[int] = ..., of: _Optional[int] = ..., lead: _Optional[int] = ...) -> None: ...

class Given(_message.Message):
    __slots__ = ("value", "inputs", "replaced")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    REPLACED_FIELD_NUMBER: _ClassVar[int]
    value: str
    inputs: _containers.RepeatedCompositeFieldContainer[Input]
    replaced: bool
    def __init__(self, value: _Optional[str] = ..., inputs: _Optional[_Iterable[_Union[Input, _Mapping]]] = ..., replaced: bool = ...) -> None: ...

class Summary(_message.Message):
    __slots__ = ("value", "inputs", "replicas", "support", "runner_up", "earlier_branches")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    REPLICAS_FIELD_NUMBER: _ClassVar[int]
    SUPPORT_FIELD_NUMBER: _ClassVar[int]
    RUNNER_UP_FIELD_NUMBER: _ClassVar[int]
    EARLIER_BRANCHES_FIELD_NUMBER: _ClassVar[int]
    value: str
    inputs: _containers.RepeatedCompositeFieldContainer[Input]
    replicas: int
    support: int
    runner_up: int
    earlier_branches: int
    def __init__(self, value: _Optional[str] = ..., inputs: _Optional[_Iterable[_Union[Input, _Mapping]]] = ..., replicas: _Optional[int] = ..., support: _Optional[int] = ..., runner_up: _Optional[int] = ..., earlier_branches: _Optional[int] = ...) -> None: ...

class Branch(_message.Message):
    __slots__ = ("id", "node_id", "status", "value", "sample_id", "parent_state_hash", "history", "ledger", "inputs", "fault_domain", "latency", "sample_ids", "targets", "tokens", "model_calls")
    ID_FIELD_NUMBER: _ClassVar[int]
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_ID_FIELD_NUMBER: _ClassVar[int]
    PARENT_STATE_HASH_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    LEDGER_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    FAULT_DOMAIN_FIELD_NUMBER: _ClassVar[int]
    LATENCY_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_IDS_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    MODEL_CALLS_FIELD_NUMBER: _ClassVar[int]
    id: str
    node_id: str
    status: BranchStatus
    value: str
    sample_id: str
    parent_state_hash: str
    history: History
    ledger: Ledger
    inputs: _containers.RepeatedCompositeFieldContainer[Input]
    fault_domain: str
    latency: _duration_pb2.Duration
    sample_ids: _containers.RepeatedScalarFieldContainer[str]
    targets: _containers.RepeatedCompositeFieldContainer[Target]
    tokens: int
    model_calls: int
    def __init__(self, id: _Optional[str] = ..., node_id: _Optional[str] = ..., status: _Optional[_Union[BranchStatus, str]] = ..., value: _Optional[str] = ..., sample_id: _Optional[str] = ..., parent_state_hash: _Optional[str] = ..., history: _Optional[_Union[History, _Mapping]] = ..., ledger: _Optional[_Union[Ledger, _Mapping]] = ..., inputs: _Optional[_Iterable[_Union[Input, _Mapping]]] = ..., fault_domain: _Optional[str] = ..., latency: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., sample_ids: _Optional[_Iterable[str]] = ..., targets: _Optional[_Iterable[_Union[Target, _Mapping]]] = ..., tokens: _Optional[int] = ..., model_calls: _Optional[int] = ...) -> None: ...

class Target(_message.Message):
    __slots__ = ("name", "value", "vouched", "origin")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    VOUCHED_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: str
    vouched: bool
    origin: str
    def __init__(self, name: _Optional[str] = ..., value: _Optional[str] = ..., vouched: bool = ..., origin: _Optional[str] = ...) -> None: ...

class Input(_message.Message):
    __slots__ = ("node_id", "value", "branch_id")
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    BRANCH_ID_FIELD_NUMBER: _ClassVar[int]
    node_id: str
    value: str
    branch_id: str
    def __init__(self, node_id: _Optional[str] = ..., value: _Optional[str] = ..., branch_id: _Optional[str] = ...) -> None: ...

class History(_message.Message):
    __slots__ = ("observations",)
    OBSERVATIONS_FIELD_NUMBER: _ClassVar[int]
    observations: _containers.RepeatedCompositeFieldContainer[Observation]
    def __init__(self, observations: _Optional[_Iterable[_Union[Observation, _Mapping]]] = ...) -> None: ...

class Observation(_message.Message):
    __slots__ = ("key", "digest", "unused")
    KEY_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    UNUSED_FIELD_NUMBER: _ClassVar[int]
    key: str
    digest: str
    unused: bool
    def __init__(self, key: _Optional[str] = ..., digest: _Optional[str] = ..., unused: bool = ...) -> None: ...

class Ledger(_message.Message):
    __slots__ = ("reads", "writes")
    READS_FIELD_NUMBER: _ClassVar[int]
    WRITES_FIELD_NUMBER: _ClassVar[int]
    reads: _containers.RepeatedCompositeFieldContainer[Read]
    writes: _containers.RepeatedCompositeFieldContainer[Write]
    def __init__(self, reads: _Optional[_Iterable[_Union[Read, _Mapping]]] = ..., writes: _Optional[_Iterable[_Union[Write, _Mapping]]] = ...) -> None: ...

class Read(_message.Message):
    __slots__ = ("key", "sequence", "prefix")
    KEY_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    key: str
    sequence: int
    prefix: bool
    def __init__(self, key: _Optional[str] = ..., sequence: _Optional[int] = ..., prefix: bool = ...) -> None: ...

class Write(_message.Message):
    __slots__ = ("key", "sequence", "reversible")
    KEY_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    REVERSIBLE_FIELD_NUMBER: _ClassVar[int]
    key: str
    sequence: int
    reversible: bool
    def __init__(self, key: _Optional[str] = ..., sequence: _Optional[int] = ..., reversible: bool = ...) -> None: ...

class Baseline(_message.Message):
    __slots__ = ("key", "sequence")
    KEY_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    key: str
    sequence: int
    def __init__(self, key: _Optional[str] = ..., sequence: _Optional[int] = ...) -> None: ...

class Checkpoint(_message.Message):
    __slots__ = ("hash", "parent_hash")
    HASH_FIELD_NUMBER: _ClassVar[int]
    PARENT_HASH_FIELD_NUMBER: _ClassVar[int]
    hash: str
    parent_hash: str
    def __init__(self, hash: _Optional[str] = ..., parent_hash: _Optional[str] = ...) -> None: ...

class Policy(_message.Message):
    __slots__ = ("max_faults", "history_rule", "value_match", "max_branches", "enforce", "quorum")
    MAX_FAULTS_FIELD_NUMBER: _ClassVar[int]
    HISTORY_RULE_FIELD_NUMBER: _ClassVar[int]
    VALUE_MATCH_FIELD_NUMBER: _ClassVar[int]
    MAX_BRANCHES_FIELD_NUMBER: _ClassVar[int]
    ENFORCE_FIELD_NUMBER: _ClassVar[int]
    QUORUM_FIELD_NUMBER: _ClassVar[int]
    max_faults: int
    history_rule: HistoryRule
    value_match: ValueMatch
    max_branches: int
    enforce: _containers.RepeatedScalarFieldContainer[FindingCode]
    quorum: Quorum
    def __init__(self, max_faults: _Optional[int] = ..., history_rule: _Optional[_Union[HistoryRule, str]] = ..., value_match: _Optional[_Union[ValueMatch, str]] = ..., max_branches: _Optional[int] = ..., enforce: _Optional[_Iterable[_Union[FindingCode, str]]] = ..., quorum: _Optional[_Union[Quorum, _Mapping]] = ...) -> None: ...

class Decision(_message.Message):
    __slots__ = ("node_id", "verdict", "value", "candidate", "endorsers", "count", "path", "findings", "remedies", "contamination", "explanation", "decision_id", "raised", "abridged")
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    CANDIDATE_FIELD_NUMBER: _ClassVar[int]
    ENDORSERS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    REMEDIES_FIELD_NUMBER: _ClassVar[int]
    CONTAMINATION_FIELD_NUMBER: _ClassVar[int]
    EXPLANATION_FIELD_NUMBER: _ClassVar[int]
    DECISION_ID_FIELD_NUMBER: _ClassVar[int]
    RAISED_FIELD_NUMBER: _ClassVar[int]
    ABRIDGED_FIELD_NUMBER: _ClassVar[int]
    node_id: str
    verdict: Verdict
    value: str
    candidate: str
    endorsers: _containers.RepeatedScalarFieldContainer[str]
    count: Count
    path: Path
    findings: _containers.RepeatedCompositeFieldContainer[Finding]
    remedies: _containers.RepeatedCompositeFieldContainer[Remedy]
    contamination: _containers.RepeatedScalarFieldContainer[Contamination]
    explanation: Explanation
    decision_id: str
    raised: _containers.RepeatedScalarFieldContainer[str]
    abridged: bool
    def __init__(self, node_id: _Optional[str] = ..., verdict: _Optional[_Union[Verdict, str]] = ..., value: _Optional[str] = ..., candidate: _Optional[str] = ..., endorsers: _Optional[_Iterable[str]] = ..., count: _Optional[_Union[Count, _Mapping]] = ..., path: _Optional[_Union[Path, _Mapping]] = ..., findings: _Optional[_Iterable[_Union[Finding, _Mapping]]] = ..., remedies: _Optional[_Iterable[_Union[Remedy, _Mapping]]] = ..., contamination: _Optional[_Iterable[_Union[Contamination, str]]] = ..., explanation: _Optional[_Union[Explanation, _Mapping]] = ..., decision_id: _Optional[str] = ..., raised: _Optional[_Iterable[str]] = ..., abridged: bool = ...) -> None: ...

class Count(_message.Message):
    __slots__ = ("replicas", "pending", "quorum", "support", "margin", "tally")
    REPLICAS_FIELD_NUMBER: _ClassVar[int]
    PENDING_FIELD_NUMBER: _ClassVar[int]
    QUORUM_FIELD_NUMBER: _ClassVar[int]
    SUPPORT_FIELD_NUMBER: _ClassVar[int]
    MARGIN_FIELD_NUMBER: _ClassVar[int]
    TALLY_FIELD_NUMBER: _ClassVar[int]
    replicas: int
    pending: int
    quorum: int
    support: int
    margin: float
    tally: _containers.RepeatedCompositeFieldContainer[Tally]
    def __init__(self, replicas: _Optional[int] = ..., pending: _Optional[int] = ..., quorum: _Optional[int] = ..., support: _Optional[int] = ..., margin: _Optional[float] = ..., tally: _Optional[_Iterable[_Union[Tally, _Mapping]]] = ...) -> None: ...

class Tally(_message.Message):
    __slots__ = ("support", "branch_ids")
    SUPPORT_FIELD_NUMBER: _ClassVar[int]
    BRANCH_IDS_FIELD_NUMBER: _ClassVar[int]
    support: int
    branch_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, support: _Optional[int] = ..., branch_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class Path(_message.Message):
    __slots__ = ("weakest_node", "replicas", "required", "margin", "pending")
    WEAKEST_NODE_FIELD_NUMBER: _ClassVar[int]
    REPLICAS_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_FIELD_NUMBER: _ClassVar[int]
    MARGIN_FIELD_NUMBER: _ClassVar[int]
    PENDING_FIELD_NUMBER: _ClassVar[int]
    weakest_node: str
    replicas: int
    required: int
    margin: float
    pending: bool
    def __init__(self, weakest_node: _Optional[str] = ..., replicas: _Optional[int] = ..., required: _Optional[int] = ..., margin: _Optional[float] = ..., pending: bool = ...) -> None: ...

class Finding(_message.Message):
    __slots__ = ("code", "node_id", "effect", "message", "branch_ids", "subjects")
    CODE_FIELD_NUMBER: _ClassVar[int]
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    EFFECT_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    BRANCH_IDS_FIELD_NUMBER: _ClassVar[int]
    SUBJECTS_FIELD_NUMBER: _ClassVar[int]
    code: FindingCode
    node_id: str
    effect: Effect
    message: str
    branch_ids: _containers.RepeatedScalarFieldContainer[str]
    subjects: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, code: _Optional[_Union[FindingCode, str]] = ..., node_id: _Optional[str] = ..., effect: _Optional[_Union[Effect, str]] = ..., message: _Optional[str] = ..., branch_ids: _Optional[_Iterable[str]] = ..., subjects: _Optional[_Iterable[str]] = ...) -> None: ...

class Remedy(_message.Message):
    __slots__ = ("action", "node_id", "branches", "discard", "from_state", "restore_keys", "fresh_inputs")
    ACTION_FIELD_NUMBER: _ClassVar[int]
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    BRANCHES_FIELD_NUMBER: _ClassVar[int]
    DISCARD_FIELD_NUMBER: _ClassVar[int]
    FROM_STATE_FIELD_NUMBER: _ClassVar[int]
    RESTORE_KEYS_FIELD_NUMBER: _ClassVar[int]
    FRESH_INPUTS_FIELD_NUMBER: _ClassVar[int]
    action: Action
    node_id: str
    branches: int
    discard: _containers.RepeatedScalarFieldContainer[str]
    from_state: str
    restore_keys: _containers.RepeatedScalarFieldContainer[str]
    fresh_inputs: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, action: _Optional[_Union[Action, str]] = ..., node_id: _Optional[str] = ..., branches: _Optional[int] = ..., discard: _Optional[_Iterable[str]] = ..., from_state: _Optional[str] = ..., restore_keys: _Optional[_Iterable[str]] = ..., fresh_inputs: _Optional[_Iterable[str]] = ...) -> None: ...

class Explanation(_message.Message):
    __slots__ = ("policy", "nodes")
    POLICY_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    policy: Policy
    nodes: _containers.RepeatedCompositeFieldContainer[NodeReport]
    def __init__(self, policy: _Optional[_Union[Policy, _Mapping]] = ..., nodes: _Optional[_Iterable[_Union[NodeReport, _Mapping]]] = ...) -> None: ...

class NodeReport(_message.Message):
    __slots__ = ("node_id", "verdict", "count", "branches")
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    BRANCHES_FIELD_NUMBER: _ClassVar[int]
    node_id: str
    verdict: Verdict
    count: Count
    branches: _containers.RepeatedCompositeFieldContainer[BranchReport]
    def __init__(self, node_id: _Optional[str] = ..., verdict: _Optional[_Union[Verdict, str]] = ..., count: _Optional[_Union[Count, _Mapping]] = ..., branches: _Optional[_Iterable[_Union[BranchReport, _Mapping]]] = ...) -> None: ...

class BranchReport(_message.Message):
    __slots__ = ("branch_id", "standing", "lane")
    BRANCH_ID_FIELD_NUMBER: _ClassVar[int]
    STANDING_FIELD_NUMBER: _ClassVar[int]
    LANE_FIELD_NUMBER: _ClassVar[int]
    branch_id: str
    standing: Standing
    lane: int
    def __init__(self, branch_id: _Optional[str] = ..., standing: _Optional[_Union[Standing, str]] = ..., lane: _Optional[int] = ...) -> None: ...
