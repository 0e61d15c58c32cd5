import type { HealthCheck } from './aws/records.ts';
import { instanceOf, type Site } from './fixtures.ts';
import { holds, selects } from './kube/endpoints.ts';

/** What serves the node ports. Cilium and Calico's eBPF mode have nothing on port 10256. */
export type Proxy = 'kube-proxy' | 'ebpf';

function accepts({ protocol, codes = '' }: HealthCheck, code: number) {
  const ranges = codes.split(',').map((each) => each.split('-').map(Number));
  return (
    protocol === 'TCP' ||
    (protocol === 'HTTP' && ranges.some(([from, to = from]) => from! <= code && code <= to!))
  );
}

/** Whether a node passes a health check. A Service without a selector is served by an agent on every node. */
export function nodeAnswers(
  { cluster }: Site,
  proxy: Proxy,
  instanceId: string,
  port: number,
  check: HealthCheck,
) {
  if (port === 10250) return check.protocol === 'TCP';
  if (port === 10256) return proxy === 'kube-proxy' && accepts(check, 200);
  const node = cluster.nodes().find((each) => instanceOf(each) === instanceId)?.metadata.name;
  return cluster.services().some((service) => {
    const { selector, ports, healthCheckNodePort, externalTrafficPolicy } = service.spec;
    const pods = cluster.pods().filter((pod) => selects(service, pod) && holds(pod, 'Ready'));
    const hasPod =
      !selector || pods.some(({ spec }) => externalTrafficPolicy !== 'Local' || spec.nodeName === node);
    if (port === healthCheckNodePort) return accepts(check, hasPod ? 200 : 503);
    return hasPod && ports.some((each: any) => each.nodePort === port && each.protocol === 'TCP');
  });
}
