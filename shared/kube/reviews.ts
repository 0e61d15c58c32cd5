import { compact } from 'es-toolkit';
import pMap from 'p-map';
import type { Kube } from './api.ts';
import type { PolicyRule } from './rbac.ts';

type ReviewStatus = { allowed?: boolean; userInfo?: { groups?: string[] } };

/** A review stores nothing, although it is a POST. */
export async function review(
  kube: Kube,
  apiVersion: string,
  kind: string,
  spec?: object,
): Promise<ReviewStatus> {
  const path = `/apis/${apiVersion}/${kind.toLowerCase()}s`;
  const reply = await kube.request<{ status?: ReviewStatus }>('POST', path, { apiVersion, kind, spec });
  return reply.status ?? {};
}

export function rightsIn(rules: PolicyRule[]): Record<string, string | undefined>[] {
  return rules.flatMap(({ apiGroups: [group], resources, resourceNames, verbs }) =>
    resources.flatMap((path) => {
      const [resource, subresource] = path.split('/');
      return verbs.map((verb) => ({ verb, group, resource, subresource, name: resourceNames?.[0] }));
    }),
  );
}

/** The rights that the `groups` lack, or else the caller, such as `patch services/status`. */
export async function lackingRights(
  kube: Kube,
  rules: PolicyRule[],
  { groups, namespace }: { groups?: string[]; namespace?: string } = {},
): Promise<string[]> {
  const kind = groups ? 'SubjectAccessReview' : 'SelfSubjectAccessReview';
  const ask = (right: object): Promise<ReviewStatus> =>
    review(kube, 'authorization.k8s.io/v1', kind, { groups, resourceAttributes: { ...right, namespace } });
  const rights = rightsIn(rules);
  const answers = await pMap(rights, ask, { concurrency: 4 });
  return rights
    .filter((_, index) => !answers[index]?.allowed)
    .map(
      ({ verb, resource, subresource, name }) =>
        `${verb} ${compact([resource, subresource, name]).join('/')}`,
    );
}
