import { compact, difference, isEqual, once, pick, sortBy, uniq } from 'es-toolkit';
import pMap from 'p-map';
import { asFailure, ignoring } from '../../core/failure.ts';
import type { Settings } from '../../core/settings.ts';
import type { Assessment } from '../../engine/assess.ts';
import { type LiveContext, now, type OwnerContext } from '../../engine/context.ts';
import type { Reconciled } from '../../engine/ensure.ts';
import { logged, thrown } from '../../engine/outcome.ts';
import { portStatuses } from '../../engine/ports.ts';
import { updateStatus } from '../../kube/gateway-api.ts';
import { GATEWAY_CLASSES, GATEWAYS, ROUTES } from '../../kube/gateway-kinds.ts';
import { notesAfter, statusConditions } from '../../kube/writes.ts';
import { isAttached } from '../../model/aws.ts';
import { frontPortOf } from '../../model/backend.ts';
import {
  endOfArn,
  type Gateway,
  type GatewayRecord,
  type GatewayRoute,
  type ParentStatus,
} from '../../model/gateway.ts';
import { isFilled } from '../../model/group.ts';
import { mayPublishDuring } from '../../model/handover.ts';
import { isQuiet, ownSpecs } from '../../model/intent.ts';
import type { Condition, ServiceName } from '../../model/kubernetes.ts';
import type { PortStatus, Status } from '../../model/status.ts';
import { type FollowUp, widened, type Work } from '../../model/work.ts';
import { reportStatus } from '../report.ts';
import { revisionOf } from './attachment.ts';
import { isOwnCondition } from './conditions.ts';
import { classConditions, gatewayStatus, isEntryOf, type Progress, routeParents } from './status.ts';
import type { Translation } from './translate.ts';

// Writes a reconcile's result to the Gateway and its routes.

function writeGateway(context: LiveContext, translation: Translation, progress: Progress): Promise<void> {
  return updateStatus(context.snapshot.cluster.kube, GATEWAYS, translation.gateway, ({ status: present }) => {
    const status = gatewayStatus(translation, progress, present, now(context));
    return isEqual(status, { addresses: [], ...present }) ? undefined : status;
  });
}

/** One route that cannot be written to does not keep the others from their status. */
async function writeRoutes(
  context: LiveContext,
  routes: GatewayRoute[],
  parentsOf: (present: GatewayRoute) => ParentStatus[],
): Promise<void> {
  const write = (route: GatewayRoute): Promise<unknown> =>
    updateStatus(context.snapshot.cluster.kube, ROUTES[route.kind], route, (present) => {
      const parents = parentsOf(present);
      return isEqual(parents, present.parents) ? undefined : { parents };
    }).catch(asFailure);
  const [failure] = compact(await pMap(routes, write, { concurrency: 8 }));
  if (failure) throw failure;
}

function emptyRecord({ loadBalancerClass: controller }: Settings): GatewayRecord {
  return { controller, revision: '', settled: {}, leaving: [], onNodes: [] };
}

/** Comes before the first write to AWS, so that another installation's sweep knows whose the resources are. */
export async function claimGateway(context: LiveContext, translation: Translation): Promise<void> {
  const record = { ...emptyRecord(context.settings), revision: revisionOf(translation) };
  if (translation.gateway.record?.controller !== record.controller) {
    await writeGateway(context, translation, { record });
  }
}

/** What the next reconciles and `watch` have to know. A port that was not read keeps its entry. */
function recordAfter(
  context: OwnerContext,
  translation: Translation,
  assessment?: Assessment,
  ports: PortStatus[] = [],
): GatewayRecord {
  const [{ intent }, { settings }] = [assessment ?? context, context];
  const before = translation.gateway.record ?? emptyRecord(settings);
  const inOrder = [
    ...(intent.ports ?? []).filter((each) => each.isQuiet),
    ...ports.filter((each) => each.isSettled),
  ];
  const serving = assessment?.observed.targetGroups.filter((each) => isAttached(each) && isFilled(each));
  const asked = ownSpecs(intent);
  const onNodes = [...asked, ...(serving ?? [])].filter(({ backend }) => backend.targetType === 'instance');
  const roles = (all: { role: string }[]): string[] => all.map(({ role }) => role);
  return {
    controller: settings.loadBalancerClass,
    revision: revisionOf(translation),
    settled: pick(
      translation.digests,
      inOrder.map(({ port }) => String(port)),
    ),
    leaving: serving ? difference(uniq(roles(serving)), roles(asked)).sort() : before.leaving,
    portOf: before.portOf,
    onNodes: uniq(onNodes.map(({ backend }) => frontPortOf(backend))).sort((a, b) => a - b),
  };
}

/** A condition's message holds 32,768 bytes. This leaves a margin for the fields that are always short. */
const RECORD_BYTES = 30_000;

/** A target group's entries in `vitals` and in `portOf` together. */
const GROUP_BYTES = 80;

/** Keeps what is recorded of the target groups that were not read. All fit, unless very many backends are leaving. */
function withQuietVitals(
  { vitals: before }: Gateway,
  { status, assessment }: Reconciled,
  { leaving }: GatewayRecord,
): Status | undefined {
  if (!status?.vitals || !assessment) return status;
  const quiet = assessment.observed.targetGroups
    .filter((each) => isQuiet(assessment.intent, each))
    .map(({ arn }) => arn);
  const all = Object.entries({ ...pick(before?.targetGroups ?? {}, quiet), ...status.vitals.targetGroups });
  const room = Math.max(0, RECORD_BYTES - JSON.stringify(leaving).length) / GROUP_BYTES;
  const targetGroups = Object.fromEntries(sortBy(all, [([arn]) => arn]).slice(0, room));
  return { ...status, vitals: { ...status.vitals, targetGroups } };
}

/** Tells the health patrol the port of each target group that it reads. */
function withPortOf(record: GatewayRecord, { status, assessment, applied }: Reconciled): GatewayRecord {
  if (!status?.vitals || !assessment) return record;
  const made = assessment.desired?.targetGroups.map((each) => ({
    ...each,
    arn: applied?.ids.get(each.name),
  }));
  const groups = [...assessment.observed.targetGroups, ...(made ?? [])];
  const entries = Object.keys(status.vitals.targetGroups).flatMap((arn) =>
    groups
      .filter((each) => each.arn === arn)
      .map(({ backend }) => [endOfArn(arn), frontPortOf(backend)] as const),
  );
  return { ...record, portOf: Object.fromEntries(entries) };
}

/** Only the record tells later reconciles which ports to read. Until it is written, each follow-up has to. */
export function withPorts({ ports }: Work, next: FollowUp[]): FollowUp[] {
  return next.map((each) =>
    each.owner.kind === 'Gateway' ? { ...each, work: { ...each.work, ports } } : each,
  );
}

/** Resolves to all of the result's follow-ups, and those that reporting calls for. */
export async function reportGateway(
  context: OwnerContext,
  translation: Translation,
  result: Reconciled,
): Promise<FollowUp[]> {
  const [{ gateway, routing }, { work }, { assessment, applied }] = [translation, context, result];
  const isBrief = work.kind !== 'full' && !assessment;
  if (isBrief && !result.status) return withPorts(work, result.next);

  const ports = assessment && applied && portStatuses(assessment, applied);
  const record = (isBrief && gateway.record) || recordAfter(context, translation, assessment, ports);
  const status = withQuietVitals(gateway, result, record);
  const mayPublish = mayPublishDuring(gateway.move);
  const progress: Progress = {
    hostname: mayPublish ? status?.hostname : undefined,
    ports,
    record: withPortOf(record, { ...result, status }),
  };
  const save = once((said?: Partial<Progress>) =>
    writeGateway(context, translation, { ...progress, ...said }),
  );
  const next = await reportStatus(
    context,
    { ...result, status },
    {
      object: gateway,
      mayPublish,
      save: (said, since) =>
        save({ ...notesAfter(gateway, said), conditions: statusConditions(said, since, now(context)) }),
    },
  );
  try {
    await save();
    await writeRoutes(context, routing.routes, (present) =>
      routeParents(translation, progress, present, now(context)),
    );
    return isBrief ? withPorts(work, next) : next;
  } catch (error) {
    const full = { ...context, work: widened(work) };
    return withPorts(work, [...next, ...logged(full, thrown(full, error))]);
  }
}

/** For a Gateway that is gone, or asks for another controller: removes what berth wrote to it and to its routes. */
export async function releaseGateway(
  context: LiveContext,
  name: ServiceName,
  gateway?: Gateway,
): Promise<void> {
  const { snapshot, settings } = context;
  const controller = settings.loadBalancerClass;
  await writeRoutes(context, (await snapshot.routing()).routes, (route) =>
    route.parents.filter((each) => !isEntryOf(each, route, name, controller)),
  );
  if (!gateway) return;
  await updateStatus(snapshot.cluster.kube, GATEWAYS, gateway, ({ record, status }) => {
    const others = (all: Condition[] = []): Condition[] => all.filter((each) => !isOwnCondition(each));
    if (record?.controller !== controller) return undefined;
    const listeners = status.listeners?.map((each) => ({ ...each, conditions: others(each.conditions) }));
    return { conditions: others(status.conditions), listeners };
  });
}

/** Says whether berth accepts each GatewayClass that names it. */
export async function reportClasses(context: LiveContext): Promise<void> {
  const { snapshot, settings } = context;
  if (settings.mode === 'sweeper') return;
  const all = (await ignoring(['403', '404'], snapshot.cluster.kube.list(GATEWAY_CLASSES))) ?? [];
  for (const each of all.filter(({ controllerName }) => controllerName === settings.loadBalancerClass)) {
    await updateStatus(snapshot.cluster.kube, GATEWAY_CLASSES, each, (present) => {
      const conditions = classConditions(present, now(context));
      return isEqual(conditions, present.conditions) ? undefined : { conditions };
    });
  }
}
