import { ignoring } from '../../core/failure.ts';
import type { Kube } from '../../kube/api.ts';
import { RBAC_GROUP, type RoleSettings, rulesFor } from '../../kube/rbac.ts';
import { lackingRights, review, rightsIn } from '../../kube/reviews.ts';
import { type CheckResult, fail, inconclusive, pass } from '../checks.ts';

async function callerIsInGroup(kube: Kube): Promise<boolean> {
  // Kubernetes has SelfSubjectReview since 1.28.
  const self = await ignoring(['403', '404'], review(kube, 'authentication.k8s.io/v1', 'SelfSubjectReview'));
  return self?.userInfo?.groups?.includes(RBAC_GROUP) ?? false;
}

/** Asks what berth's group may do. The caller's own rights say nothing, because the caller is usually an administrator. */
export async function checkRbac(kube: Kube, settings: RoleSettings): Promise<CheckResult> {
  const { mode, includeIngress } = settings;
  const rules = rulesFor(settings);
  const flags = `${mode === 'sweeper' ? '--mode sweeper ' : ''}${includeIngress ? '--include-ingress ' : ''}`;
  const remedy = `berth rbac ${flags}| kubectl apply -f -`;
  const lacking = (missing: string[]): CheckResult =>
    fail(`The group ${RBAC_GROUP} may not ${missing.join(', ')}.`, remedy);

  const groups = [RBAC_GROUP, 'system:authenticated'];
  const ofGroup = await ignoring(['403'], lackingRights(kube, rules, { groups }));
  if (ofGroup?.length) return lacking(ofGroup);
  if (ofGroup) {
    return pass(`The group ${RBAC_GROUP} has all ${rightsIn(rules).length} rights of the ${mode}.`);
  }

  // If a member lacks a right, the group lacks it too. But a member may have a right through another binding.
  const isMember = await callerIsInGroup(kube);
  const missing = isMember ? await lackingRights(kube, rules) : [];
  if (missing.length > 0) return lacking(missing);
  const member = isMember ? ' You are in it and have every right, but perhaps through another binding.' : '';
  return inconclusive(
    `Not checked, for lack of permission: you may not ask what the group ${RBAC_GROUP} can do.${member}`,
    'Run this as somebody who may create subjectaccessreviews, such as a cluster administrator.',
  );
}
