#version 330 core
// Faces are flat and small, so lighting each vertex looks the same as lighting each pixel,
// and software GL can afford it.

uniform mat4 camera;
uniform mat4 model;
uniform vec3 eye;
uniform vec4 fire;  // Position, and strength.

in vec3 position;
in vec3 normal;  // Zero for what glows: flames, windows and the sky.
in vec3 colour;
out vec3 shade;

const vec3 TO_SUN = normalize(vec3(-0.55, 0.35, 0.75));
const vec3 SUN = vec3(0.62, 0.42, 0.32);
const vec3 SKY = vec3(0.26, 0.29, 0.44);
const vec3 FLAME = vec3(1.0, 0.52, 0.18);
const vec3 HAZE = vec3(0.50, 0.36, 0.40);

void main() {
    vec3 world = (model * vec4(position, 1.0)).xyz;
    gl_Position = camera * vec4(world, 1.0);
    shade = colour;
    if (normal == vec3(0.0)) return;

    vec3 facing = normalize(mat3(model) * normal);
    vec3 to_fire = fire.xyz - world;
    float reach = fire.w / (1.0 + 0.22 * dot(to_fire, to_fire));
    vec3 light = SKY * (0.85 + 0.3 * facing.y)
        + SUN * max(dot(facing, TO_SUN), 0.0)
        + FLAME * reach * (0.15 + max(dot(facing, normalize(to_fire)), 0.0));
    float haze = 1.0 - exp(-0.0007 * dot(world - eye, world - eye));
    shade = mix(colour * light, HAZE, haze);
}
