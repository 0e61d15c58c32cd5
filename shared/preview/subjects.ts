import type { V1Service } from '@kubernetes/client-node';
import { uniqBy } from 'es-toolkit';
import { isDeepStrictEqual } from 'node:util';
import pMap from 'p-map';
import { SERVICES } from '../kube/api.ts';
import { decodeService } from '../kube/decode.ts';
import type { Service, ServiceName } from '../model/kubernetes.ts';
import { serviceOwnerOf } from '../model/owner-tags.ts';
import { fullName, holdsFinalizer, isWanted } from '../model/service.ts';
import type { ClusterSnapshot } from '../observe/snapshot.ts';
import { asksFor } from '../service/targets.ts';
import { applyManifest } from './kubectl-apply.ts';
import type { Manifest } from './manifests/read.ts';
import { blankPlan, located, notes, type ServicePlan } from './report.ts';

/** One key to plan for. */
export interface Subject {
  name: ServiceName;
  /** The Service as it is, and as it would be. */
  before?: Service;
  after?: Service;
  manifest?: Manifest;
  /** What is known before AWS is looked at. With errors, the manifest cannot be applied. */
  base: ServicePlan;
}

const RAW_SERVICES = { ...SERVICES, decode: (json: V1Service): V1Service => json };

function asItIs(name: ServiceName, service: Service | undefined): Subject {
  return { name, before: service, after: service, base: blankPlan(fullName(name)) };
}

/** The keys of this cluster that have something in the VPC. */
async function keysInAws({ inventory, cluster, settings }: ClusterSnapshot): Promise<ServiceName[]> {
  const listed = await Promise.all([inventory.loadBalancers(), inventory.targetGroups()]);
  const tagged = await inventory.tagged(listed.flat().filter(({ vpcId }) => vpcId === settings.vpcId));
  return [...tagged, ...(await inventory.securityGroups())]
    .flatMap(({ tags }) => serviceOwnerOf(tags, cluster.name) ?? [])
    .filter(({ clusterUid }) => clusterUid === cluster.uid)
    .map(({ namespace, name }) => ({ namespace, name }));
}

/** Every Service that is berth's, and every one that has left something behind. */
export async function allSubjects(
  snapshot: ClusterSnapshot,
  namespace: string | undefined,
): Promise<Subject[]> {
  // The VPC comes first, so that a Service which was created meanwhile does not pass for gone.
  const keys = await keysInAws(snapshot);
  const services = new Map((await snapshot.services()).map((service) => [fullName(service), service]));
  const ours = [...services.values()].filter(
    (each) => isWanted(each, snapshot.settings) || holdsFinalizer(each),
  );
  return [...new Map([...keys, ...ours].map((name) => [fullName(name), name]))]
    .filter(([, name]) => namespace === undefined || name.namespace === namespace)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, name]) => asItIs({ namespace: name.namespace, name: name.name }, services.get(key)));
}

export function namedSubjects({ cluster }: ClusterSnapshot, names: ServiceName[]): Promise<Subject[]> {
  return pMap(uniqBy(names, fullName), async (name) => asItIs(name, await cluster.kube.get(SERVICES, name)), {
    concurrency: 10,
  });
}

/** Pods are read from EndpointSlices, which Kubernetes writes only once the manifest is applied. */
function podsUnknown(manifest: V1Service, live: V1Service | undefined, after: Service): boolean {
  const known = live?.spec?.ports?.map(({ targetPort }) => targetPort) ?? [];
  return (
    !live ||
    !isDeepStrictEqual(manifest.spec?.selector, live.spec?.selector) ||
    after.spec.ports.some(({ targetPort }) => typeof targetPort === 'string' && !known.includes(targetPort))
  );
}

async function subjectOf(snapshot: ClusterSnapshot, manifest: Manifest, name: ServiceName): Promise<Subject> {
  const base = blankPlan(fullName(name), manifest);
  if (!manifest.object) return { name, manifest, base };
  const live = await snapshot.cluster.kube.get(RAW_SERVICES, name);
  const before = live && decodeService(live);
  const {
    service: after,
    errors: refusals,
    notes: said,
  } = applyManifest(manifest.object, name.namespace, live);
  const ours = [before, after].some(
    (each) => each?.spec.loadBalancerClass === snapshot.settings.loadBalancerClass,
  );
  if (ours && asksFor(after) === 'ip' && podsUnknown(manifest.object, live, after)) {
    said.push('Its pods, and the rules that admit the NLB to them, are known only after apply.');
  }
  const errors = [...base.errors, ...located(ours ? refusals : [], manifest)];
  const plan = { ...base, errors, notes: ours ? notes(...said) : [] };
  return { name, manifest, before, after: errors.length > 0 ? before : after, base: plan };
}

/** Of two manifests for one Service, the later is what `kubectl apply` leaves. */
export function manifestSubjects(
  snapshot: ClusterSnapshot,
  manifests: Manifest[],
  namespace: string,
): Promise<Subject[]> {
  const latest = new Map<string, [Manifest, ServiceName]>();
  for (const manifest of manifests) {
    const name = { namespace: manifest.namespace ?? namespace, name: manifest.name };
    const [earlier] = latest.get(fullName(name)) ?? [];
    const repeated = notes(earlier && `It overrides the Service at ${earlier.file}:${earlier.line}.`);
    latest.set(fullName(name), [{ ...manifest, warnings: [...manifest.warnings, ...repeated] }, name]);
  }
  return pMap(latest.values(), ([manifest, name]) => subjectOf(snapshot, manifest, name), {
    concurrency: 10,
  });
}
