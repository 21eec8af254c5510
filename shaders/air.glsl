// The sky, the fog and the camera's response, shared by every other shader of the scene.

uniform mat4 camera;
uniform vec3 eye;
uniform vec3 to_sun;
uniform float time;

// 1 below `from` and 0 above `to`. GLSL leaves smoothstep with its edges swapped undefined.
float fade(float from, float to, float x) {
    return 1.0 - smoothstep(from, to, x);
}

float hash(vec2 p) {
    vec3 q = fract(p.xyx * vec3(0.1137, 0.1379, 0.0973));
    q += dot(q, q.yzx + 19.19);
    return fract((q.x + q.y) * q.z);
}

float grain(vec2 p) {
    vec2 cell = floor(p), f = smoothstep(0.0, 1.0, fract(p));
    return mix(mix(hash(cell), hash(cell + vec2(1, 0)), f.x), mix(hash(cell + vec2(0, 1)), hash(cell + 1.0), f.x), f.y);
}

float sunward(vec3 way) {
    float near = dot(way, to_sun) * 0.5 + 0.5;
    near *= near;
    return near * near * near;
}

vec3 sky(vec3 way) {
    float glow = sunward(way), up = max(way.y, 0.0);
    vec3 horizon = mix(vec3(0.20, 0.13, 0.24), vec3(1.7, 0.52, 0.13), glow);
    vec3 middle = mix(vec3(0.045, 0.055, 0.17), vec3(0.24, 0.11, 0.24), glow);
    vec3 low = mix(horizon, middle, smoothstep(0.03, 0.34, up));
    return mix(low, vec3(0.012, 0.022, 0.085), smoothstep(0.2, 0.7, up));
}

// Fog lies on the ground, so the tops of trees and hills stand out of it.
vec3 fogged(vec3 colour, vec3 world) {
    float far = distance(world, eye);
    float depth = max(far - 5.0, 0.0) * (0.005 + 0.016 / (1.0 + 0.12 * world.y * world.y));
    vec3 mist = mix(vec3(0.075, 0.075, 0.16), vec3(0.30, 0.14, 0.17), sunward((world - eye) / far));
    return mix(mist, colour, exp(-depth));
}

// Light is linear up to here. The square root stands in for the display's gamma.
vec3 exposed(vec3 light) {
    return sqrt(1.0 - exp(-1.25 * light));
}
