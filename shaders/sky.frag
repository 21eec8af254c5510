// The sky with its clouds, stars and moon.
#include "air.glsl"

in vec3 shade;
out vec4 pixel;

const vec3 TO_MOON = normalize(vec3(0.02, 0.3, -0.9));

void main() {
    vec3 way = normalize(shade), light = sky(way);
    vec2 above = way.xz / (way.y + 1.0) * 110.0;
    float star = step(0.975, hash(floor(above))) * fade(0.0, 0.2, length(fract(above) - 0.5));
    light += star * smoothstep(0.2, 0.5, way.y) * (0.9 + 0.5 * sin(time * 2.0 + above.x));
    float moon = distance(way, TO_MOON), bite = distance(way, normalize(TO_MOON + vec3(0.012, 0.006, 0.0)));
    light += vec3(0.9, 0.9, 1.0) * (2.0 * fade(0.024, 0.026, moon) * smoothstep(0.022, 0.025, bite));
    light += vec3(0.03, 0.035, 0.06) * exp(-14.0 * moon) + vec3(2.2, 1.0, 0.3) * exp(-17.0 * distance(way, to_sun));
    vec2 at = way.xz / (max(way.y, 0.0) + 0.12) * vec2(0.8, 1.7) + time * 0.012;
    float cloud = 0.55 * grain(at) + 0.27 * grain(at * 2.3) + 0.12 * grain(at * 5.1) + 0.06 * grain(at * 11.0);
    vec3 lit = mix(vec3(0.13, 0.08, 0.17), vec3(1.2, 0.34, 0.2), sunward(way) * fade(0.1, 0.55, way.y));
    lit *= mix(1.0, 0.35, smoothstep(0.6, 0.8, cloud));
    light = mix(light, lit, 0.85 * smoothstep(0.5, 0.68, cloud) * fade(0.25, 0.7, way.y));
    pixel = vec4(exposed(light) + (hash(gl_FragCoord.xy) - 0.5) / 255.0, 1.0);
}
