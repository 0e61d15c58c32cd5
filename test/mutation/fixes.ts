// Faults that berth once had, or guards against, where its features meet. Each entry takes the fix out of the source.
const HANDOVER = 'shared/commands/handover';
const GATEWAY = 'shared/sources/gateway';

export interface Fix {
  fault: string;
  /** In each file, the text to replace and its replacement. White space does not count. */
  edits: [file: string, from: string, to: string][];
  /** Tried on a history's steps as JSON. A seed that lacks the letters of the fault is not worth running. */
  needs: RegExp;
  /** The invariant that a history must then break. */
  breaks: RegExp;
}

const CUT = /breaks a path/;
const LEAKED = /nothing is leaked/;
const DROPPED = /does not model/;
const UNSERVED = /each valid Service serves/;

export const FIXES: Fix[] = [
  {
    fault: 'The source ranges are lost if the type is set back in a class change',
    edits: [
      [
        `${HANDOVER}/class-change.ts`,
        'usersRanges(handover); await handover.save(',
        '[spec.loadBalancerSourceRanges, handover.annotation(SOURCE_RANGES)]; await handover.save(',
      ],
    ],
    needs: /"killedAt":"between classes".*set the type back/,
    breaks: /no source range is wider/,
  },
  {
    fault: "A handover's own protection keeps the NLB of a deleted Service",
    edits: [
      [
        'shared/orphans/read-evidence.ts',
        'evidence[isProtectedForHandover(set, owner) ?',
        'evidence[false ?',
      ],
    ],
    needs: /the cloud provider.*"killedAt".*delete","name":"it"/,
    breaks: /leaked|stays right/,
  },
  {
    fault: "A Service that is deleted in a handover leaves the other controller's resources",
    edits: [[`${HANDOVER}/adopt.ts`, 'await takeTags(handover, peer, { keepPeers: true });', '']],
    needs: /"killedAt":"between classes".*"delete","name":"it"/,
    breaks: LEAKED,
  },
  {
    fault: 'A policy that refuses NodePort stops a handover halfway',
    edits: [
      [
        `${HANDOVER}/class-change.ts`,
        'await chooseType(kube, service, await readNlb(',
        'void (await readNlb(',
      ],
    ],
    needs: /"what":"NodePort","seconds":1000.*change hands/,
    breaks: /without a controller/,
  },
  {
    fault: 'No hostname returns after a command has died',
    edits: [
      [
        'shared/sources/service/handover.ts',
        'if (isBalanced && hostname && !service.hostname)',
        'if (false)',
      ],
    ],
    needs: /"killedAt":"in its new class"/,
    breaks: /a hostname returns/,
  },
  {
    fault: 'Two commands on one Service undo each other',
    edits: [[`${HANDOVER}/run.ts`, 'if (stored && this.run.hasClaimed &&', 'if (false &&']],
    needs: /"(change hands|adopt|hand back)".*"(change hands|adopt|hand back)"/,
    breaks: /of two commands|breaks a path/,
  },
  {
    fault: 'The listener of a port that is removed in an adoption stays',
    edits: [[`${HANDOVER}/tags.ts`, '[...nlb.paths, ...nlb.dropped]', 'nlb.paths']],
    needs:
      /"adopted":false,"isBusy":true.*"(change hands|adopt)"[^{]*\{[^{]*\{"kind":"(remove, renumber|patch","change":\{"ports":"443)/,
    breaks: /serves|leaked|can be finished/,
  },
  {
    fault: "An adoption cuts an NLB that has the user's own security groups",
    edits: [[`${HANDOVER}/differences.ts`, '...(await compareNodeRules(subject, want, firewall)),', '']],
    needs: /user's own/,
    breaks: /breaks a path|can be finished/,
  },
  {
    fault: 'A temporary or renumbered listener lacks mutual TLS',
    edits: [
      [
        'shared/load-balancer/read-unmodelled.ts',
        'existing?.mutualTls ? { ...listener, mutualTls: existing.mutualTls } : listener',
        'listener',
      ],
    ],
    needs: /ask clients for certificates.*(replace a part|change hands)/,
    breaks: DROPPED,
  },
  {
    fault: 'An edit leaves listener rules behind',
    edits: [
      [
        'shared/load-balancer/read-unmodelled.ts',
        'await rulesInTheWay(inventory, moving, replaced)',
        'undefined',
      ],
    ],
    needs: /add listener rules.*replace a part/,
    breaks: DROPPED,
  },
  {
    fault: 'A listener moves to targets in a zone that is shifted away',
    edits: [['shared/model/health.ts', "state === 'healthy' && !isShifted", "state === 'healthy'"]],
    needs: /shift a zone away/,
    breaks: CUT,
  },
  {
    fault: "A move exceeds the NLB's quota of targets",
    edits: [
      [
        'shared/load-balancer/read-unmodelled.ts',
        'await quotaInTheWay(inventory, want, have, moving)',
        'undefined',
      ],
    ],
    needs: /quota of targets.*(move node port|change hands|"targets")/,
    breaks: DROPPED,
  },
  {
    fault: 'The cloud provider gets back a Service that it refuses to sync',
    edits: [[`${HANDOVER}/peers/cloud-provider.ts`, 'if (cannot) refuse(', 'if (false) refuse(']],
    needs: /the cloud provider.*"change":\{"certificates":"one,two"\}.*(change hands|hand back)/,
    breaks: /can be finished/,
  },
  {
    fault: 'A sweep empties a live group whose tag names a Service that does not exist',
    edits: [['shared/engine/read-stranded.ts', 'if (isRecorded || asked', 'if (asked']],
    needs: /"to":"nobody","seconds":700/,
    breaks: /without consent/,
  },
  {
    fault: "Two installations break each other's Services",
    edits: [
      [
        'shared/peers/other-installation.ts',
        'return isClaimed(service) && claimant === named;',
        'return false;',
      ],
    ],
    needs: /"what":"sibling"/,
    breaks: /./,
  },
  {
    fault: 'A teardown with no kubeconfig revokes the rules of bound Services',
    edits: [
      ['shared/orphans/read-traffic.ts', '...(await targetsThroughRules(inventory, set))', ''],
      ['shared/commands/teardown/plan.ts', '...(await readHealthyBoundTargets(inventory, resources))', ''],
    ],
    needs: /"bind".*"teardown","kubeconfig":"(none|unrelated)"/,
    breaks: CUT,
  },
  {
    fault: "Two clusters of one name evict each other's targets",
    edits: [['shared/targets/wanted.ts', ': { ...wanted, spared: state.foreign };', ': wanted;']],
    needs: /"what":"twin".*"on":1,"action":\{"kind":"bind"/,
    breaks: /deregisters only|serves|no write/,
  },
  {
    fault: 'A bound Service that is deleted by force and returns unbound leaves its targets',
    edits: [
      [
        'shared/engine/read-stranded.ts',
        'successor ? await leftByPredecessor(snapshot, group, registered) :',
        'successor ? [] :',
      ],
    ],
    needs: /"bind".*force delete.*"bind"/,
    breaks: UNSERVED,
  },
  {
    fault: "A scan's command deletes a load balancer that the scan found in use",
    edits: [
      [
        'shared/commands/scan/removal.ts',
        "...leaks.flatMap(({ resources }) => resources.flatMap((each) => flag('only', selectorOfResource(each)))),",
        "...leaks.flatMap((each) => flag('only', selectorOf(each))),",
      ],
      ['shared/commands/scan/removal.ts', 'import { selectorOfResource }', 'import { selectorOf }'],
    ],
    needs:
      /"hasLeakedOne":true.*paste its commands","kubeconfig":"(own|the twin)","seconds":200.*other Service/,
    breaks: /only what it listed/,
  },
  {
    fault: "A Gateway's new backend gets its share before it is healthy",
    edits: [['shared/load-balancer/plan/routes.ts', 'const mustWait =', 'const mustWait = !want.ports &&']],
    needs: /"waits":true.*route's backends/,
    breaks: CUT,
  },
  {
    fault: "A Gateway's port closes when its backend gets a bad annotation",
    edits: [[`${GATEWAY}/translate.ts`, 'isFrozen: errors.length > 0', 'isFrozen: false']],
    needs: /edit backend[^}]*"mistake"/,
    breaks: CUT,
  },
  {
    fault: "A Gateway spreads an invalid backend's share over the others",
    edits: [[`${GATEWAY}/ports.ts`, 'lost > 0', 'false']],
    needs: /apply Gateway.*"missing":40/,
    breaks: /more than its share/,
  },
  {
    fault: "A Gateway's old backend goes on serving without its permission",
    edits: [[`${GATEWAY}/translate.ts`, 'mayReach(route, each, attachment.routing)', 'true']],
    needs: /apply Gateway.*data.*("idle"|"mistake")/,
    breaks: /only what it is permitted/,
  },
  {
    fault: "A deleted Gateway's ports stay open",
    edits: [['shared/controller/reconcile/gateway.ts', 'await closePorts(context, name, gateway);', '']],
    needs: /apply Gateway/,
    breaks: /only what it is permitted/,
  },
  {
    fault: "A passing error clears a Gateway's address",
    edits: [[`${GATEWAY}/status.ts`, 'hostname = published', 'hostname']],
    needs: /apply Gateway/,
    breaks: /DNS name/,
  },
  {
    fault: "The newest route gets a Gateway's listener",
    edits: [[`${GATEWAY}/attachment.ts`, '=> route.createdAt', '=> -route.createdAt']],
    needs: /apply route[^}]*}[^}]*rival/,
    breaks: /more than its share|breaks a path|each valid Service serves/,
  },
];
