// What users do to Services.
import fc from 'fast-check';
import { addService } from '../../../demo/world/other-controllers.ts';
import { SECOND } from '../../../shared/core/clock.ts';
import { applyManifest, type Scene } from '../stage/scene.ts';
import { CHOICES, isWanted, manifestOf, type Shape, shapeOf } from '../stage/shape.ts';
import { letter, oneOf, opening, ownName as name, weighted, which } from './letter.ts';

const COMMON = ['ports', 'ranges', 'targets', 'subnets'];
const setting = weighted<[string, unknown]>(
  ...Object.entries(CHOICES).map(([field, values]): [number, fc.Arbitrary<[string, unknown]>] => [
    COMMON.includes(field) ? 4 : 1,
    fc.tuple(fc.constant(field), fc.constantFrom<unknown>(...values)),
  ]),
);
const shape = (minLength: number, maxLength: number) =>
  fc.array(setting, { minLength, maxLength }).map((settings): Shape => Object.fromEntries(settings));

export function editShape(scene: Scene, edited: string, change: Shape) {
  const service = scene.cluster.service(edited);
  return applyManifest(
    scene,
    manifestOf(edited, { ...(service && shapeOf(service)), mistake: undefined, ...change }),
  );
}

export const variation = (focus: keyof Shape, index: number): Shape => ({
  [focus]: CHOICES[focus][index % CHOICES[focus].length],
});

export const services = {
  apply: opening(
    letter(10, { name, shape: shape(0, 5) }, (scene, it) =>
      applyManifest(scene, manifestOf(it.name, it.shape)),
    ),
  ),
  edit: letter(16, { name, shape: shape(1, 2) }, (scene, it) => editShape(scene, it.name, it.shape)),
  vary: letter(12, { which }, (scene, it) =>
    editShape(scene, 'web', variation(scene.stage.history.focus, it.which)),
  ),
  'flip type': letter(2, { name, seconds: oneOf(0.3, 0.5, 1, 3) }, (scene, it) => {
    const service = scene.cluster.service(it.name);
    if (!isWanted(service)) return;
    scene.cluster.changeType(it.name, 'ClusterIP');
    scene.stage.later(it.seconds * SECOND, () => applyManifest(scene, manifestOf(it.name, shapeOf(service))));
  }),
  'change type': letter(2, { name }, (scene, it) => {
    if (!scene.cluster.service(it.name)) applyManifest(scene, manifestOf(it.name, {}));
    scene.cluster.changeType(it.name, 'ClusterIP');
  }),
  'return without a class': letter(1, { name, isNew: fc.boolean() }, (scene, it) => {
    if (!scene.cluster.service(it.name)) return;
    if (it.isNew) scene.cluster.forceDelete(it.name);
    else scene.cluster.changeType(it.name, 'ClusterIP');
    addService(scene, it.name);
  }),
};
