in vec2 uv;
flat in vec4 tint;
out vec4 pixel;

void main() {
    float soft = max(1.0 - dot(uv, uv), 0.0);
    pixel = tint * soft * soft * soft;
}
