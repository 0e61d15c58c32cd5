import type { V1ObjectMeta, V1Service, V1ServicePort, V1ServiceSpec } from '@kubernetes/client-node';
import { attempt, differenceBy, isUndefined, omit, omitBy, upperFirst } from 'es-toolkit';
import { concernsBerth } from '../../annotations/read.ts';
import { quote } from '../../core/text.ts';
import { decodeService } from '../../kube/decode.ts';
import { about, type Diagnostic } from '../../model/diagnostic.ts';
import type { Service } from '../../model/service.ts';
import { standInPort, UNKNOWN } from './stand-ins.ts';

// The client declares classes, and these are plain JSON.
type Plain<T> = { [K in keyof T]: T[K] };
type Port = Plain<V1ServicePort>;
type Spec = Omit<V1ServiceSpec, 'ports'> & { ports?: Port[] };

/** A manifest as the API server would store it after `kubectl apply`. */
export interface AppliedManifest {
  service: Service;
  /** Why the API server would refuse the manifest. */
  errors: Diagnostic[];
  notes: string[];
}

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

const sameSocket = (a: Port, b: Port): boolean =>
  a.port === b.port && (a.protocol ?? 'TCP') === (b.protocol ?? 'TCP');

const without = <T extends object>(fields: T | undefined, others: object | undefined): Partial<T> =>
  omit(fields ?? ({} as T), Object.keys(others ?? {}) as (keyof T)[]) as Partial<T>;

/**
 * `kubectl apply` removes only what it applied before, so what was set by other means stays. If kubectl has left
 * no record, as under Helm, berth takes the manifest to be the whole Service.
 */
function setByOthers(live: V1Service | undefined): { annotations: object; spec: Spec } {
  const record = live?.metadata?.annotations?.[LAST_APPLIED] ?? '';
  const [, last] = attempt(() => JSON.parse(record) as V1Service | null);
  if (!live || !last) return { annotations: {}, spec: { ipFamilies: live?.spec?.ipFamilies } };
  const ports = live.spec?.ports?.filter(({ port }) => !last.spec?.ports?.some((each) => each.port === port));
  return {
    annotations: without(live.metadata?.annotations, last.metadata?.annotations),
    spec: { ...without(live.spec, last.spec), ports },
  };
}

function withNodePorts(spec: Spec, live: Spec | undefined): Port[] {
  const allocates = spec.type === 'NodePort' || spec.allocateLoadBalancerNodePorts !== false;
  const before = live?.ports ?? [];
  // kubectl merges ports by number. For the rest, the API server keeps the node port of the same name.
  const merged = (spec.ports ?? []).map((port) => ({
    ...port,
    nodePort: port.nodePort || before.find((each) => sameSocket(each, port))?.nodePort,
  }));
  if (!allocates) return merged;
  const taken = merged.map(({ nodePort }) => nodePort);
  const kept = merged.map((port) => {
    const old = before.find(({ name }) => (name ?? '') === (port.name ?? ''))?.nodePort;
    return { ...port, nodePort: port.nodePort ?? (taken.includes(old) ? undefined : old) };
  });
  return kept.map((port, index) => {
    // TCP and UDP on one port share a node port only if the Service is created with both.
    const twins = live ? [port] : kept.filter((each) => each.port === port.port);
    const shared = twins.find(({ nodePort }) => nodePort)?.nodePort;
    return { ...port, nodePort: port.nodePort ?? shared ?? standInPort(1 + (live ? index : port.port)) };
  });
}

/** Kubernetes refuses a change of class. This says what to do instead. */
function classRemedy(service: string, ownClass: string, from?: string, to?: string): string {
  if (to === ownClass) {
    return `Run "berth adopt ${service}", which changes the class and keeps the NLB and its DNS name.`;
  }
  const second = 'create a second Service under another name, and delete this one once clients have moved.';
  return from === ownClass
    ? `If berth adopted the NLB, run "berth hand-back ${service}". Otherwise ${second}`
    : upperFirst(second);
}

function refusals(manifest: Spec, spec: Spec, live: Spec | undefined, remedy: string): Diagnostic[] {
  if (spec.type !== 'LoadBalancer') {
    const rest = 'needs spec.type to be LoadBalancer. Kubernetes refuses it otherwise.';
    return (['loadBalancerClass', 'loadBalancerSourceRanges'] as const)
      .filter((field) => manifest[field]?.length && !live?.[field])
      .map((field) => about('InvalidCombination', `spec.${field}`, rest));
  }
  if (live?.type !== 'LoadBalancer' || live.loadBalancerClass === spec.loadBalancerClass) return [];
  const [from, to] = [live, spec].map(({ loadBalancerClass: name }) => (name ? quote(name) : 'none'));
  const rest = `would change from ${from} to ${to}, and Kubernetes does not let it change in place. ${remedy}`;
  return [about('InvalidValue', 'spec.loadBalancerClass', rest)];
}

export function applyManifest(
  manifest: V1Service,
  namespace: string,
  ownClass: string,
  live?: V1Service,
): AppliedManifest {
  const others = setByOthers(live);
  const asked = manifest.spec ?? {};
  const added = differenceBy(others.spec.ports ?? [], asked.ports ?? [], ({ port }) => port);
  const spec: Spec = {
    ...others.spec,
    ...omitBy(asked, isUndefined),
    ports: [...(asked.ports ?? []), ...added],
  };
  if (spec.type === 'LoadBalancer' || spec.type === 'NodePort') spec.ports = withNodePorts(spec, live?.spec);
  if (spec.type === 'LoadBalancer') {
    spec.healthCheckNodePort =
      spec.externalTrafficPolicy === 'Local'
        ? spec.healthCheckNodePort || live?.spec?.healthCheckNodePort || standInPort(0)
        : undefined;
  }
  const annotations = { ...others.annotations, ...manifest.metadata?.annotations };
  const stored: Plain<V1ObjectMeta> = live?.metadata ?? { uid: UNKNOWN };
  const metadata = { ...stored, name: manifest.metadata?.name, namespace, annotations };
  const staying = [
    ...Object.keys(without(others.annotations, manifest.metadata?.annotations)).filter(concernsBerth),
    ...(others.spec.loadBalancerSourceRanges && !asked.loadBalancerSourceRanges ? ['the source ranges'] : []),
    ...added.map(({ port }) => `port ${port}`),
  ];
  const name = `${namespace}/${metadata.name}`;
  const remedy = classRemedy(name, ownClass, live?.spec?.loadBalancerClass, spec.loadBalancerClass);
  return {
    service: decodeService({ metadata, spec, status: live?.status }),
    errors: refusals(asked, spec, live?.spec, remedy),
    notes:
      staying.length > 0 ? [`kubectl apply keeps what was set by other means: ${staying.join(', ')}.`] : [],
  };
}
