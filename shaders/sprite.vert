// Flames, embers, smoke and halos. Each is a function of the time, so nothing is simulated or uploaded.
#include "air.glsl"

in vec4 source;  // Position, and size.
in vec2 kind;  // One of the constants below, and a number from 0 to 1 that tells it from its neighbours.
out vec2 uv;
flat out vec4 tint;  // Premultiplied: with no alpha it adds light.

const float FLAME = 0.0, EMBER = 1.0, SMOKE = 2.0;

void main() {
    vec2 scatter = vec2(hash(vec2(kind.y * 91.0, 1.0)), hash(vec2(kind.y * 57.0, 9.0))) - 0.5;
    vec3 at = source.xyz;
    vec2 size = vec2(source.w);
    if (kind.x == FLAME) {
        float life = fract(time * 1.15 + kind.y);
        at.xz += (scatter * 0.6 * (1.0 - life) + 0.05 * life * sin(time * 6.0 + scatter * 20.0)) * source.w;
        at.y += (0.12 + life) * source.w;
        size *= vec2(0.27, 0.46) * (1.0 - 0.7 * life);
        vec3 heat = mix(vec3(1.0, 0.66, 0.22), vec3(1.0, 0.2, 0.03), life);
        tint = vec4(heat, 0.35) * smoothstep(0.0, 0.12, life) * (1.0 - life * life) * (FINE == 1 ? 0.75 : 1.2);
    } else if (kind.x == EMBER) {
        float life = fract(time * (0.26 + 0.1 * scatter.x) + kind.y);
        at.xz += (scatter * (0.4 + 1.8 * life) + 0.2 * life * sin(life * 9.0 + scatter * 30.0)) * source.w;
        at.y += (0.4 + 3.0 * life) * source.w * source.w;
        size = vec2(0.024);
        tint = vec4(2.0, 0.95, 0.3, 0.0) * (1.0 - life);
    } else if (kind.x == SMOKE) {
        float life = fract(time * 0.08 + kind.y);
        at += vec3(2.2 * life * life + scatter.x * life, 4.0 * life, scatter.y * life);
        size *= 0.35 + 1.2 * life;
        tint = vec4(0.42, 0.36, 0.45, 1.0) * 0.4 * smoothstep(0.0, 0.06, life) * (1.0 - life);
    } else {
        at += normalize(eye - at) * 0.3;
        tint = vec4(0.34, 0.16, 0.045, 0.0) * (0.8 + 0.4 * grain(vec2(time * 7.0, kind.y * 50.0)));
    }
    uv = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2.0 - 1.0;
    vec3 right = normalize(vec3(camera[0][0], 0.0, camera[2][0]));
    gl_Position = camera * vec4(at + right * uv.x * size.x + vec3(0.0, uv.y * size.y, 0.0), 1.0);
}
