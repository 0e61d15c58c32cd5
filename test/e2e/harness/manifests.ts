import type { V1Service, V1ServiceSpec } from '@kubernetes/client-node';

const PREFIX = 'service.beta.kubernetes.io/aws-load-balancer-';

/** Expands short names such as `scheme`. A name with a slash stands as it is. */
export function annotations<T>(short: Record<string, T>): Record<string, T> {
  return Object.fromEntries(
    Object.entries(short).map(([name, value]) => [name.includes('/') ? name : PREFIX + name, value]),
  );
}

/** A Service of berth's class on TCP 80. `name` may be `namespace/name`. */
export function service(
  name: string,
  short: Record<string, string> = {},
  spec: Partial<V1ServiceSpec> = {},
): V1Service {
  const [own, namespace = 'default'] = name.split('/').toReversed() as [string, string?];
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { namespace, name: own, annotations: annotations(short) },
    spec: {
      type: 'LoadBalancer',
      loadBalancerClass: 'berth/nlb',
      selector: { app: own },
      ports: [{ name: 'web', port: 80, targetPort: 8080 }],
      ...spec,
    },
  };
}

/** A Service with no class, for which Kubernetes 1.25's own controller makes that kind of load balancer. */
export function legacyService(
  name: string,
  kind: 'nlb' | 'classic',
  spec: Partial<V1ServiceSpec> = {},
): V1Service {
  return service(name, kind === 'nlb' ? { type: 'nlb' } : {}, { loadBalancerClass: undefined, ...spec });
}
