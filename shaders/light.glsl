// Sunlight, skylight and firelight, for a vertex or a pixel.

uniform mat4 sun_camera;
uniform sampler2DShadow sun_depth;
uniform vec4 lights[LIGHTS];  // Position, and strength. The first is the campfire.

const vec3 SUN = vec3(2.3, 1.0, 0.42);
const vec3 FLAME = vec3(1.0, 0.43, 0.13);

// `blur` is in metres.
float sunlit(vec3 world, vec3 facing, float blur) {
    vec3 at = (sun_camera * vec4(world + facing * (0.04 + blur), 1.0)).xyz * 0.5 + 0.5;
    float lit = 0.0;
    for (int tap = 0; tap < 4; tap++) {
        vec2 offset = (vec2(tap & 1, tap >> 1) - 0.5) * blur * vec2(0.03, 0.05);
        lit += textureLod(sun_depth, at + vec3(offset, -0.0006), 0.0);
    }
    return lit / 4.0;
}

vec3 daylight(vec3 world, vec3 facing, float sun) {
    vec3 ambient = mix(vec3(0.075, 0.06, 0.085), vec3(0.075, 0.105, 0.23), facing.y * 0.5 + 0.5);
    float corner = mix(0.6 + 0.4 * smoothstep(0.0, 0.9, world.y), 1.0, max(facing.y, 0.0));
    return ambient * corner + SUN * sun * max(dot(facing, to_sun), 0.0);
}

vec3 firelight(vec3 world, vec3 facing, float campfire) {
    float sum = 0.0;
    for (int index = 0; index < LIGHTS; index++) {
        vec3 way = lights[index].xyz - world;
        float square = dot(way, way);
        float lambert = max(dot(facing, way) * inversesqrt(square + 0.01) * 0.85 + 0.15, 0.0);
        sum += (index == 0 ? campfire : 1.0) * lights[index].w * lambert / (0.7 + square * (0.6 + 0.012 * square));
    }
    return FLAME * sum;
}

// Faces stay readable whichever way they turn.
vec3 fill(vec3 world, vec3 facing) {
    vec3 way = eye + vec3(0.0, 0.5, 0.0) - world;
    return vec3(0.46, 0.38, 0.36) * max(dot(facing, normalize(way)), 0.0) / (1.0 + 0.06 * dot(way, way));
}
