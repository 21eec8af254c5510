// Patterns, in place of textures. The numbers are those of Surface in mesh.py.

const int GLOW = 1, WOOD = 2, STONE = 3, TILES = 4, GROUND = 5, ROUGH = 6, METAL = 7, SKIN = 8;

// 1 in the square and on the road, 0 on the grass.
float paved(vec2 at) {
    float edge = min(length(at) - 6.6, at.y < 0.0 ? abs(at.x) - 1.7 : 9.0);
    return fade(-0.5, 0.5, edge + 1.2 * grain(at * 0.9) - 0.6);
}

vec3 ground(vec2 at) {
    vec3 grass = mix(vec3(0.24, 0.38, 0.18), vec3(0.40, 0.46, 0.20), grain(at * 0.6));
    return mix(grass, vec3(0.52, 0.46, 0.41) * (0.85 + 0.25 * grain(at * 1.3)), paved(at));
}

float bricks(vec2 at) {
    at.x += 0.5 * floor(at.y) + 0.3 * hash(vec2(floor(at.y), 3.0));
    vec2 inside = 0.5 - abs(fract(at) - 0.5);
    return (0.8 + 0.35 * hash(floor(at))) * mix(0.6, 1.0, smoothstep(0.0, 0.09, min(inside.x * 1.6, inside.y)));
}

// Also tips `facing` toward each stone's edge, so that low light picks the stones out.
float cobbles(vec2 at, float amount, inout vec3 facing) {
    float first = 9.0, second = 9.0, tint = 0.0;
    vec2 lean = vec2(0.0);
    for (int index = 0; index < 9; index++) {
        vec2 cell = floor(at) + vec2(index % 3, index / 3) - 1.0;
        vec2 way = at - cell - 0.15 - 0.7 * vec2(hash(cell), hash(cell + 41.0));
        float far = length(way);
        second = min(second, max(far, first));
        if (far < first) {
            first = far;
            tint = hash(cell + 7.0);
            lean = way;
        }
    }
    facing = normalize(facing + 0.5 * amount * vec3(lean.x, 0.0, lean.y));
    return mix(1.0, (0.88 + 0.28 * tint) * mix(0.6, 1.0, smoothstep(0.0, 0.16, second - first)), amount);
}

vec3 patterned(vec3 colour, int surface, vec3 world, inout vec3 facing) {
    vec2 along = normalize(vec2(facing.z, -facing.x) + 1e-5);
    vec2 at = abs(facing.y) > 0.95 ? world.xz : vec2(dot(world.xz, along), world.y);
    if (surface == WOOD) return colour * (0.8 + 0.35 * grain(at * vec2(22.0, 1.5)));
    if (surface == STONE) return colour * bricks(at * vec2(2.6, 4.6)) * (0.9 + 0.2 * grain(at * 18.0));
    if (surface == TILES) return colour * bricks(at * vec2(3.2, 4.4)) * (1.15 - 0.35 * fract(at.y * 4.4));
    if (surface == ROUGH) return colour * (0.86 + 0.16 * grain(at * 2.5) + 0.1 * grain(at * 13.0));
    if (surface != GROUND) return colour;
    float amount = smoothstep(0.4, 0.8, paved(at)) * fade(10.0, 26.0, distance(world, eye));
    return ground(at) * cobbles(at * 3.6, amount, facing) * (0.9 + 0.2 * grain(at * 16.0));
}
