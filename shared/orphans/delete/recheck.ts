import { compact, keyBy, omit } from 'es-toolkit';
import { isDeepStrictEqual } from 'node:util';
import { readClassicTags } from '../../aws/classic.ts';
import { isClassic, readTags } from '../../aws/tags.ts';
import { Failure } from '../../core/failure.ts';
import { SERVICES } from '../../kube/api.ts';
import { listIngresses } from '../../kube/ingresses.ts';
import type { Service } from '../../model/kubernetes.ts';
import { parseFullName, revision } from '../../model/service.ts';
import { FOREIGN_TAG, TAG, type Tags } from '../../model/tags.ts';
import type { Sources } from '../read-evidence.ts';
import { evidenceFromEks } from '../read-identity.ts';
import type { ClusterSnapshot } from '../../cluster/snapshot.ts';
import { readBorrower, readTargets } from '../read-traffic.ts';
import { decide } from '../decide.ts';
import type { Finding } from '../findings.ts';
import { evidenceFromIngresses, ingressKindOf, ingressKindsFor } from '../ingresses.ts';
import { balancersIn, serviceOf } from '../../model/resources.ts';

const changed = (message: string): Failure => new Failure('transient', message);

/** A sweep may have read AWS minutes ago. A reconcile has only just done so. */
async function recheckAws({ inventory, snapshot }: Sources, finding: Finding): Promise<void> {
  const { aws } = inventory;
  for (const { id, kind, tags: before } of balancersIn(finding.resources)) {
    const tags = (await (isClassic({ kind, id }) ? readClassicTags : readTags)(aws, [id])).get(id) ?? before;
    // Another sweep may have marked it meanwhile.
    const telling = (all: Tags): Tags => omit(all, [TAG.orphanedAt, FOREIGN_TAG.deletedCluster]);
    if (!isDeepStrictEqual(telling(tags), telling(before))) {
      throw changed('its tags changed while the VPC was being read');
    }
  }
  inventory.forgetTargets();
  const proven =
    finding.evidence.targets.some(({ own }) => own) || finding.evidence.owner.source === 'cluster';
  const targets = await readTargets(inventory, finding, proven ? snapshot : undefined);
  const borrower = await readBorrower(inventory, finding);
  const { action, why } = decide(finding, { ...finding.evidence, targets, borrower });
  if (action === 'keep') throw changed(why);
}

async function recheckServices(
  { cluster }: ClusterSnapshot,
  seen: Service[],
  finding: Finding,
): Promise<void> {
  const name = parseFullName(serviceOf(finding.owner) ?? '');
  const present = name
    ? compact([await cluster.kube.get(SERVICES, name)])
    : (await cluster.kube.list(SERVICES)).filter(({ spec }) => spec.type !== 'ClusterIP');
  // Only for what a Service no longer uses is its address the evidence.
  const version = (each: Service): string =>
    `${revision(each)} ${finding.evidence.owner.unused && each.hostname}`;
  const isNews = (each: Service): boolean => !seen.some((old) => version(old) === version(each));
  if (present.some(isNews)) throw changed('a Service changed while its resources were being read');
}

async function recheckIngresses(snapshot: ClusterSnapshot, finding: Finding): Promise<void> {
  for (const kind of snapshot.settings.includeIngress ? ingressKindsFor(finding) : []) {
    const seen = keyBy(await snapshot.ingresses(kind), ({ uid }) => uid);
    const news = (await listIngresses(snapshot.cluster.kube, kind)).filter(
      (each) => !isDeepStrictEqual(each, seen[each.uid]),
    );
    const { state, text } = evidenceFromIngresses(finding, news);
    if (state !== 'absent') throw changed(text);
  }
}

async function recheckCluster(snapshot: ClusterSnapshot, seen: Service[], finding: Finding): Promise<void> {
  if (!ingressKindOf(finding.owner)) await recheckServices(snapshot, seen, finding);
  await recheckIngresses(snapshot, finding);
  if ((await snapshot.cluster.kube.clusterUid()) !== snapshot.cluster.uid) {
    throw changed('another cluster answers at that address now');
  }
}

/** Asks again just before the deed, and throws if the evidence no longer holds. */
export async function recheck(sources: Sources, finding: Finding): Promise<void> {
  const { inventory, snapshot, services } = sources;
  const { actor, force, owner } = finding.evidence;
  if (actor !== 'reconciler') await recheckAws(sources, finding);
  if (owner.source === 'eks') {
    const { state, text } = await evidenceFromEks(
      { ...finding.owner.cluster, arn: owner.arn },
      snapshot?.cluster,
      inventory.aws,
    );
    if (state !== 'absent') throw changed(text);
  } else if (snapshot && !force) await recheckCluster(snapshot, services, finding);
}
