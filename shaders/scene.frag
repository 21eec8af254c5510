// Lighting for each pixel.
#include "air.glsl"
#include "light.glsl"
#include "surface.glsl"

uniform mat4 fire_cameras[4];  // East, west, south and north, side by side in fire_depth.
uniform sampler2DShadow fire_depth;

in vec3 world, turned;
flat in vec4 painted;
out vec4 pixel;

float firelit(vec3 facing) {
#if FIRE_SHADOWS
    vec3 from = world + facing * 0.05, way = from - lights[0].xyz;
    int side = abs(way.x) > abs(way.z) ? int(way.x < 0.0) : 2 + int(way.z < 0.0);
    vec4 clip = fire_cameras[side] * vec4(from, 1.0);
    vec3 at = clip.xyz / clip.w * 0.5 + 0.5;
    if (at.y < 0.0 || at.y > 1.0 || at.z > 1.0) return 1.0;
    float lit = 0.0;
    for (int tap = 0; tap < 4; tap++) {
        vec2 near = at.xy + (vec2(tap & 1, tap >> 1) - 0.5) * vec2(0.006, 0.002);
        lit += textureLod(fire_depth, vec3((near.x + float(side)) / 4.0, near.y, at.z - 0.0004), 0.0);
    }
    return 0.12 + 0.22 * lit;
#else
    return 1.0;
#endif
}

void main() {
    int surface = int(painted.a + 0.5);
    vec3 facing = normalize(turned), to_eye = normalize(eye - world);
    float sun = sunlit(world, facing, 0.04), campfire = firelit(facing);
    vec3 colour = patterned(painted.rgb, surface, world, facing);
    vec3 light = daylight(world, facing, sun) + firelight(world, facing, campfire);
    light += fill(world, facing) * (surface == SKIN ? 1.0 : surface == GROUND ? 0.0 : 0.6);
    if (surface == METAL) light += 1.2 * sky(reflect(-to_eye, facing));
    if (surface == GLOW) light = vec3(1.7 + 1.2 * grain(world.xz * 5.0 + world.y * 3.0 + time * 1.5));
    pixel = vec4(exposed(fogged(colour * colour * light, world)) + (hash(gl_FragCoord.xy) - 0.5) / 255.0, 1.0);
}
