import { decodeService } from '../../shared/kube/decode.ts';
import { ingressOf } from '../../shared/load-balancer/desired-state.ts';
import { ownSpecs } from '../../shared/model/intent.ts';
import { type ParsedService, parseService } from '../../shared/sources/service/parse.ts';
import { serviceManifest } from '../../demo/world/fixtures.ts';

export const CERTIFICATE = 'arn:aws:acm:us-east-1:111122223333:certificate/0a1b2c3d';

export const HTTP = { name: 'http', port: 80, targetPort: 8080, nodePort: 30080 };
export const HTTPS = { name: 'https', port: 443, targetPort: 8443, nodePort: 30443 };
export const DNS_TCP = { name: 'dns-tcp', port: 53, targetPort: 5353, nodePort: 30053 };
export const DNS_UDP = { ...DNS_TCP, name: 'dns-udp', protocol: 'UDP' };

/** What a valid Service asks for, with each listener beside its target group. */
function flattened({ loadBalancer: spec, listeners, targetGroups, values }: ParsedService) {
  const groups = ownSpecs({ targetGroups }).map(({ backend, ...rest }) => ({ ...backend, ...rest }));
  return (
    spec && {
      ...spec,
      values,
      targetType: groups[0]!.targetType,
      ingress: ingressOf(spec, listeners),
      listeners: listeners.map((each) => ({
        ...each,
        targetGroup: groups.find(({ role }) => role === each.forward[0]!.role)!,
      })),
    }
  );
}

/** Reads a Service with ports 80 and 443. An annotation without a slash gets the AWS prefix. */
export function read(annotations: Record<string, string> = {}, spec: object = {}, defaultTags = {}) {
  const manifest = serviceManifest('web', { ports: [HTTP, HTTPS], ...spec }, annotations);
  const parsed = parseService(decodeService(manifest), { defaultTags });
  const { errors, warnings } = parsed;
  return {
    config: flattened(parsed),
    errors: errors.map(({ message }) => message),
    warnings: warnings.map(({ message }) => message),
  };
}

/** What a Service asks for. Throws if it is invalid. */
export function configOf(...input: Parameters<typeof read>) {
  const { config, errors } = read(...input);
  if (!config) throw new Error(errors.join(' '));
  return config;
}
