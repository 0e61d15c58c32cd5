// Turns a batch of queued requests into one job for each owner.
import { minBy, uniqBy } from 'es-toolkit';
import pMap, { pMapSkip } from 'p-map';
import type { Cluster } from '../../cluster/connect.ts';
import { messageOf } from '../../core/failure.ts';
import type { Log } from '../../core/log.ts';
import { SERVICES } from '../../kube/api.ts';
import { getGateway } from '../../kube/gateway-api.ts';
import type { Gateway } from '../../model/gateway.ts';
import { awaitsRetry, isReady, type Service } from '../../model/service.ts';
import { detailsOf, type Work } from '../../model/work.ts';
import { mergeWork, messageGroupOf, parseRequest, type ReconcileRequest } from '../../queue/requests.ts';
import type { CreationLine } from './creation-line.ts';
import { RecentReconciles } from './recent.ts';

export interface Job extends ReconcileRequest {
  /** Tells the owners apart. */
  key: string;
  /** The places in the batch of the requests that the job stands for. */
  places: number[];
  /** The owner as the cluster has it now. Resolves to undefined if it is gone, or is the cluster. */
  service?: Promise<Service | undefined>;
  gateway?: Promise<Gateway | undefined>;
  ports: number;
  isServing: boolean;
  /** Set if the owner waits in line for its NLB: when it is to come back. */
  waitsInLine?: number;
}

type Received = ReconcileRequest & { place: number };

const keyOf = ({ owner }: ReconcileRequest): string => `${owner.clusterUid ?? ''} ${messageGroupOf(owner)}`;

/** The requests that still ask for something. Malformed requests are logged and dropped. */
export function readBatch(bodies: string[], recent: RecentReconciles, log: Log): Received[] {
  return bodies.flatMap((body, place) => {
    try {
      const request = parseRequest(body);
      return recent.cover(keyOf(request), request) ? [] : { ...request, place };
    } catch (error) {
      log.warn(`Refused a message: ${messageOf(error)}`);
      return [];
    }
  });
}

/**
 * Reads every owner before any reconcile starts. The reconciles then move in step, and share their AWS calls. A call
 * to an owner that has left the line for NLBs makes no job.
 */
export function jobsOf(
  batch: Received[],
  cluster: Cluster | undefined,
  now: number,
  line?: CreationLine,
): Promise<Job[]> {
  const local = batch.map((each) =>
    each.owner.clusterUid === cluster?.uid
      ? { ...each, owner: { ...each.owner, clusterUid: undefined } }
      : each,
  );
  return pMap(uniqBy(local, keyOf), async (first) => {
    const { owner, correlationId } = first;
    const others = local.filter((each) => each !== first && keyOf(each) === keyOf(first));
    const merged = mergeWork([first.work, ...others.map(({ work }) => work)]);
    const kube = owner.clusterUid ? undefined : cluster?.kube;
    const service = owner.kind === 'Service' ? kube?.get(SERVICES, owner) : undefined;
    const gateway = owner.kind === 'Gateway' ? kube && getGateway(kube, owner) : undefined;
    const read = await service?.catch(() => undefined);
    const object = gateway ? await gateway.catch(() => undefined) : read;
    const { retry, freshSince = now } = merged;
    const afresh: Work = { ...detailsOf(merged), kind: 'full', retry, freshSince };
    const work = object && awaitsRetry(object) ? afresh : merged;
    const all = [first, ...others];
    const origin = all.every((each) => each.origin === first.origin) ? first.origin : undefined;
    if (origin === 'line' && object && !awaitsRetry(object) && line?.hasLeft(object)) return pMapSkip;
    const isCalled = all.some((each) => each.origin === 'line');
    const { putOffAt } = minBy(all, (each) => each.putOffAt ?? now) ?? first;
    const places = all.map(({ place }) => place);
    const [ports, waitsInLine] = [
      (read?.spec ?? work).ports?.length ?? 1,
      object && (await line?.turnOf(object, isCalled)),
    ];
    return {
      owner,
      work,
      correlationId,
      origin,
      putOffAt,
      service,
      gateway,
      key: keyOf(first),
      places,
      ports,
      isServing: !!object && isReady(object),
      waitsInLine,
    };
  });
}
