import pMap from 'p-map';
import { ignoring } from '../../core/failure.ts';
import type { Kube } from '../../kube/api.ts';
import { RBAC_GROUP, type RoleSettings, rulesFor } from '../../kube/rbac.ts';
import { type CheckResult, fail, inconclusive, pass } from '../checks.ts';

interface Right {
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
  name?: string;
}

function rightsOf(settings: RoleSettings): Right[] {
  return rulesFor(settings).flatMap(({ apiGroups: [group = ''], resources, resourceNames, verbs }) =>
    resources.flatMap((path) => {
      const [resource = '', subresource] = path.split('/');
      return verbs.map((verb) => ({ verb, group, resource, subresource, name: resourceNames?.[0] }));
    }),
  );
}

function describe(rights: Right[]): string {
  const one = ({ verb, resource, subresource, name }: Right): string =>
    `${verb} ${[resource, subresource, name].filter(Boolean).join('/')}`;
  return rights.map(one).join(', ');
}

type ReviewStatus = { allowed?: boolean; userInfo?: { groups?: string[] } };

/** A review stores nothing, although it is a POST. */
async function review(kube: Kube, apiVersion: string, kind: string, spec?: object): Promise<ReviewStatus> {
  const path = `/apis/${apiVersion}/${kind.toLowerCase()}s`;
  const reply = await kube.request<{ status?: ReviewStatus }>('POST', path, { apiVersion, kind, spec });
  return reply.status ?? {};
}

async function denied(kube: Kube, kind: string, subject: object, rights: Right[]): Promise<Right[]> {
  const ask = (resourceAttributes: Right): Promise<ReviewStatus> =>
    review(kube, 'authorization.k8s.io/v1', kind, { ...subject, resourceAttributes });
  const answers = await pMap(rights, ask, { concurrency: 4 });
  return rights.filter((_, index) => !answers[index]?.allowed);
}

async function callerIsInGroup(kube: Kube): Promise<boolean> {
  // Kubernetes has SelfSubjectReview since 1.28.
  const self = await ignoring(['403', '404'], review(kube, 'authentication.k8s.io/v1', 'SelfSubjectReview'));
  return self?.userInfo?.groups?.includes(RBAC_GROUP) ?? false;
}

/** Asks what berth's group may do. The caller's own rights say nothing, because the caller is usually an administrator. */
export async function checkRbac(kube: Kube, settings: RoleSettings): Promise<CheckResult> {
  const { mode, includeIngress } = settings;
  const rights = rightsOf(settings);
  const flags = `${mode === 'sweeper' ? '--mode sweeper ' : ''}${includeIngress ? '--include-ingress ' : ''}`;
  const remedy = `berth rbac ${flags}| kubectl apply -f -`;
  const lacking = (missing: Right[]): CheckResult =>
    fail(`The group ${RBAC_GROUP} may not ${describe(missing)}.`, remedy);

  const subject = { groups: [RBAC_GROUP, 'system:authenticated'] };
  const ofGroup = await ignoring(['403'], denied(kube, 'SubjectAccessReview', subject, rights));
  if (ofGroup?.length) return lacking(ofGroup);
  if (ofGroup) return pass(`The group ${RBAC_GROUP} has all ${rights.length} rights of the ${mode}.`);

  // If a member lacks a right, the group lacks it too. But a member may have a right through another binding.
  const isMember = await callerIsInGroup(kube);
  const missing = isMember ? await denied(kube, 'SelfSubjectAccessReview', {}, rights) : [];
  if (missing.length > 0) return lacking(missing);
  const member = isMember ? ' You are in it and have every right, but perhaps through another binding.' : '';
  return inconclusive(
    `Not checked, for lack of permission: you may not ask what the group ${RBAC_GROUP} can do.${member}`,
    'Run this as somebody who may create subjectaccessreviews, such as a cluster administrator.',
  );
}
