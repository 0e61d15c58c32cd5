import pMap from 'p-map';
import type { Kube } from '../../kube/api.ts';
import { RBAC_GROUP, RBAC_RULES } from '../../kube/rbac.ts';
import { hasCode } from '../../core/failure.ts';
import type { Settings } from '../../core/settings.ts';
import { diagnosis, type Diagnosis } from './finding.ts';

interface Right {
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
  name?: string;
}

function rightsOf(mode: Settings['mode']): Right[] {
  return RBAC_RULES[mode].flatMap(({ apiGroups: [group = ''], resources, resourceNames, verbs }) =>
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

/** A review stores nothing, although it is a POST. */
async function denied(kube: Kube, kind: string, subject: object, rights: Right[]): Promise<Right[]> {
  const apiVersion = 'authorization.k8s.io/v1';
  const review = async (right: Right): Promise<Right[]> => {
    const { status } = await kube.request<{ status?: { allowed?: boolean } }>(
      'POST',
      `/apis/${apiVersion}/${kind.toLowerCase()}s`,
      { apiVersion, kind, spec: { ...subject, resourceAttributes: right } },
    );
    return status?.allowed ? [] : [right];
  };
  return (await pMap(rights, review, { concurrency: 4 })).flat();
}

async function callerIsInGroup(kube: Kube): Promise<boolean> {
  const apiVersion = 'authentication.k8s.io/v1';
  try {
    const { status } = await kube.request<{ status?: { userInfo?: { groups?: string[] } } }>(
      'POST',
      `/apis/${apiVersion}/selfsubjectreviews`,
      { apiVersion, kind: 'SelfSubjectReview' },
    );
    return status?.userInfo?.groups?.includes(RBAC_GROUP) ?? false;
  } catch (error) {
    // Kubernetes has this since 1.28.
    if (hasCode(error, '403', '404')) return false;
    throw error;
  }
}

/** Asks what berth's group may do. The caller, as a rule an administrator, would be allowed everything. */
export async function checkRbac(kube: Kube, mode: Settings['mode']): Promise<Diagnosis> {
  const rights = rightsOf(mode);
  const lacking = (missing: Right[]): Diagnosis =>
    diagnosis(
      'fail',
      `The group ${RBAC_GROUP} may not ${describe(missing)}.`,
      `berth rbac ${mode === 'sweeper' ? '--mode sweeper ' : ''}| kubectl apply -f -`,
    );
  try {
    const subject = { groups: [RBAC_GROUP, 'system:authenticated'] };
    const missing = await denied(kube, 'SubjectAccessReview', subject, rights);
    return missing.length > 0
      ? lacking(missing)
      : diagnosis('pass', `The group ${RBAC_GROUP} has all ${rights.length} rights of the ${mode}.`);
  } catch (error) {
    if (!hasCode(error, '403')) throw error;
  }

  // What a member may not do, the group may not do. The reverse does not hold.
  const isMember = await callerIsInGroup(kube);
  const missing = isMember ? await denied(kube, 'SelfSubjectAccessReview', {}, rights) : [];
  if (missing.length > 0) return lacking(missing);
  const member = isMember ? ' You are in it and have every right, but perhaps through another binding.' : '';
  return diagnosis(
    'unknown',
    `Not checked, for lack of permission: you may not ask what the group ${RBAC_GROUP} can do.${member}`,
    'Run this as somebody who may create subjectaccessreviews, such as a cluster administrator.',
  );
}
